// Shows the state that the address holds, and turns the user's actions into new addresses.

import { call, Refused, token } from "./api.js";
import { changeOf } from "./comparing.js";
import { addressWith, currentState, rankingOptions } from "./state.js";
import { answerCard, changeCard, count, refusalCard, welcomeCard } from "./views.js";

const PATIENCE = 250; // milliseconds: a quicker answer takes the old one's place without a flicker

const element = (id) => document.getElementById(id);
const [form, login, answers] = ["query", "login", "answers"].map(element);
let latest = new AbortController();
let hasMoved = false; // whether the current run of clicks has followed a link
let served = []; // the info of each index, as the server last gave it

function go(address) {
  if (address !== (location.search || "?")) history.pushState(null, "", address);
  show();
}

async function show() {
  latest.abort(); // a slow answer must not replace a newer one
  const { signal } = (latest = new AbortController());
  const state = currentState();
  form.elements.q.value = state.q;
  element("home").href = addressWith({ q: "" });
  document.title = state.q ? `${state.q} · nearword` : "nearword";
  answers.setAttribute("aria-busy", "true");
  const hadFocus = answers.contains(document.activeElement);
  const waiting = setTimeout(() => signal.aborted || showWaiting(), PATIENCE);
  const { cards = [], status = "", error } = await load(state, signal).catch((error) => ({ error }));
  clearTimeout(waiting);
  if (signal.aborted) return;
  element("status").textContent = status;
  showCards(cards);
  // Replacing the cards takes away the keyboard's place among them.
  if (hadFocus && document.activeElement === document.body) answers.querySelector("a")?.focus();
  showFailure(error);
  answers.setAttribute("aria-busy", "false");
}

async function load(state, signal) {
  served = (await call("indexes", {}, signal)).indexes;
  const infos = chosen(state);
  const names = infos.map((info) => info.index);
  showPickers(state, infos);
  if (!state.q.trim()) return { cards: [welcomeCard(infos[0], await examples(infos[0], signal))] };

  const request = { text: state.q, k: Number(state.k), options: rankingOptions(state) };
  const ask = (index) =>
    call("explore", { ...request, index }, signal).catch((error) => {
      if (error instanceof Refused && error.status !== 401) return error;
      throw error;
    });
  const results = await Promise.all(names.map(ask));
  const asWord = results.find((result) => result.reading === "word" && result.lookups[0].stored);
  const isCompared = asWord && infos[0].size && infos[1]?.size;
  const change = isCompared && (await changeOf(asWord.lookups[0].stored, names, signal));
  // Nothing may be awaited from here on: a map that is not in the page at the next frame stays empty.
  const cards = results.map((result, at) =>
    result instanceof Refused
      ? refusalCard(infos[at], result, state)
      : answerCard(infos[at], result, state, results[1 - at]),
  );
  if (change) cards.unshift(changeCard(change, ...names));
  const [first, second] = results.map((result) => result.words);
  if (!first || !second) return { cards };
  const shared = first.filter((word) => second.includes(word)).length;
  return { cards, status: `● Results that both indexes have: ${shared} of ${first.length}` };
}

/** The info of the index, and of the one that it is compared with. */
function chosen({ index, compare }) {
  const names = [index || served[0]?.index, compare].filter(Boolean);
  return names.map((name) => served.find((info) => info.index === name) ?? { index: name });
}

/** The word sets that all these indexes have. */
function commonSets(infos) {
  const [first = [], ...others] = infos.map((info) => Object.keys(info.sets ?? {}));
  return first.filter((name) => others.every((names) => names.includes(name)));
}

/** Four words from across the vocabulary, made of letters where it has such, and a sum of two. */
async function examples({ index, size = 0, frequencies }, signal) {
  const span = frequencies === "order" ? Math.min(size, 5000) : size; // rare words are obscure
  const pick = async (fifths) => {
    const start = Math.floor((span * fifths) / 5);
    const { words } = await call("vocabulary", { index, start, page_size: 20 }, signal);
    return words.find((word) => /^[\p{L}\p{M}]+$/u.test(word)) ?? words[0];
  };
  const words = [...new Set(await Promise.all([1, 2, 3, 4].map(pick)))];
  const terms = words.filter((word) => !/[-+−–*]/.test(word)).slice(0, 2);
  return terms.length < 2 ? words : [...words, terms.join(" + ")];
}

function showPickers(state, infos) {
  const [{ index, size, dimension }] = infos;
  const names = served.map((info) => info.index);
  const sets = commonSets(infos);
  fillPicker("index", names, index);
  fillPicker("compare", ["", ...names.filter((name) => name !== index)], state.compare);
  fillPicker("k", ["5", "10", "15", "25", "50", "100"], state.k);
  fillPicker("among_set", ["", ...sets], state.among_set);
  fillPicker("exclude_set", ["", ...sets], state.exclude_set);
  element("summary").textContent = size ? `${count(size)} words · ${dimension} dimensions` : "";
}

function fillPicker(name, values, current) {
  const picker = form.elements[name];
  const options = [...new Set([...values, current])].map((value) => new Option(value || "none", value));
  picker.replaceChildren(...options);
  picker.value = current;
  picker.parentElement.hidden = options.length < 2;
}

function showWaiting() {
  answers.hidden = element("failure").hidden = true;
  element("status").textContent = "Waiting for the server…";
}

/** Keeps open panels open. */
function showCards(cards) {
  const open = [...answers.querySelectorAll("details[open]")].map((panel) => panel.id);
  answers.replaceChildren(...cards);
  answers.hidden = false;
  answers.classList.toggle("compared", cards.length > 1);
  for (const panel of answers.querySelectorAll("details")) panel.open = open.includes(panel.id);
}

function showFailure(error) {
  const needsToken = error?.status === 401;
  login.hidden = !needsToken;
  element("failure").hidden = !error || needsToken;
  element("failure-message").textContent = error?.message ?? "";
  if (needsToken) {
    const message = token.get() ? "The server refused that token." : "This server needs a token.";
    element("login-message").textContent = message;
    login.elements.token.focus();
  }
}

function submit(event) {
  event.preventDefault();
  const state = Object.fromEntries(new FormData(form));
  if (state.compare === state.index) state.compare = "";
  if (["index", "compare"].includes(event.target.name)) {
    const sets = commonSets(chosen(state));
    for (const name of ["among_set", "exclude_set"]) if (!sets.includes(state[name])) state[name] = "";
  }
  go(addressWith(state));
}

/** The focus moves to the box, since the button or field that has it is about to be hidden. */
function tryAgain() {
  form.elements.q.focus();
  show();
}

form.addEventListener("submit", submit);
for (const picker of form.querySelectorAll("select")) picker.addEventListener("change", submit);
login.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(login.elements.token.value.trim());
  login.reset();
  tryAgain();
});
answers.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (event.detail < 2) hasMoved = false;
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // The second click of a double click lands on the next answer, if the first one moved there.
  if (!hasMoved) go(link.getAttribute("href"));
  hasMoved = true;
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.q.focus();
  form.elements.q.select();
});
element("retry").addEventListener("click", tryAgain);
addEventListener("popstate", show);
show();

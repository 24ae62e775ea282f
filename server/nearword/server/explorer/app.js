// Shows the state that the address holds, and turns the user's actions into new addresses.

import { call, Refused, token } from "./api.js";
import { addressWith, currentState, rankingOptions } from "./state.js";
import { answerCard, count, refusalCard, welcomeCard } from "./views.js";

const EXAMPLES = ["frog", "king - man + woman", "paris - france + italy", "music", "apple"];

const element = (id) => document.getElementById(id);
const [form, login, answers] = ["query", "login", "answers"].map(element);
let latest = new AbortController();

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
  let cards = [];
  let failure = null;
  try {
    cards = await load(state, signal);
  } catch (error) {
    failure = error;
  }
  if (signal.aborted) return;
  showCards(cards);
  showFailure(failure);
  answers.setAttribute("aria-busy", "false");
}

async function load(state, signal) {
  element("status").textContent = "";
  const { indexes } = await call("indexes", {}, signal);
  const names = [state.index || indexes[0].index, state.compare].filter(Boolean);
  const infos = names.map((index) => indexes.find((info) => info.index === index) ?? { index });
  showPickers(state, indexes, infos);
  if (!state.q.trim()) return [welcomeCard(infos[0], await examples(infos[0], signal))];

  const request = { text: state.q, k: Number(state.k), options: rankingOptions(state) };
  const ask = (index) =>
    call("explore", { ...request, index }, signal).catch((error) => {
      if (error instanceof Refused && error.status !== 401) return error;
      throw error;
    });
  const results = await Promise.all(names.map(ask));
  const [first, second] = results.map((result) => result.words);
  if (first && second) {
    const shared = first.filter((word) => second.includes(word)).length;
    element("status").textContent = `● Results that both indexes have: ${shared} of ${first.length}`;
  }
  return results.map((result, at) =>
    result instanceof Refused
      ? refusalCard(infos[at], result, state)
      : answerCard(infos[at], result, state, results[1 - at]),
  );
}

/** The usual examples that this index can answer, and some words of its own. */
async function examples({ index, size = 0 }, signal) {
  const wordsOf = (example) => example.split(/ [-+] /);
  const start = Math.min(1000, Math.floor(size / 4)); // the commonest words are dull
  const [{ lookups }, { words }] = await Promise.all([
    call("lookup", { index, words: EXAMPLES.flatMap(wordsOf) }, signal),
    call("vocabulary", { index, start, page_size: EXAMPLES.length }, signal),
  ]);
  const known = new Set(lookups.filter((lookup) => lookup.stored).map((lookup) => lookup.word));
  const usable = EXAMPLES.filter((example) => wordsOf(example).every((word) => known.has(word)));
  return [...new Set([...usable, ...words])].slice(0, EXAMPLES.length);
}

function showPickers(state, indexes, infos) {
  const [{ index, size, dimension }] = infos;
  const names = indexes.map((info) => info.index);
  const sets = infos.flatMap((info) => Object.keys(info.sets ?? {})).sort();
  fillPicker("index", names, index);
  fillPicker("compare", ["", ...names.filter((name) => name !== index)], state.compare);
  fillPicker("k", ["5", "10", "15", "25", "50", "100"], state.k);
  fillPicker("among_set", ["", ...sets], state.among_set);
  fillPicker("exclude_set", ["", ...sets], state.exclude_set);
  element("summary").textContent = size ? `${count(size)} words · ${dimension} dimensions` : "";
}

function fillPicker(name, values, chosen) {
  const picker = form.elements[name];
  const options = [...new Set([...values, chosen])].map((value) => new Option(value || "none", value));
  picker.replaceChildren(...options);
  picker.value = chosen;
  picker.parentElement.hidden = options.length < 2;
}

/** Keeps open panels open, and the keyboard's place among the answers. */
function showCards(cards) {
  const open = [...answers.querySelectorAll("details[open]")].map((panel) => panel.id);
  const hadFocus = answers.contains(document.activeElement);
  answers.replaceChildren(...cards);
  answers.classList.toggle("compared", cards.length > 1);
  for (const panel of answers.querySelectorAll("details")) panel.open = open.includes(panel.id);
  if (hadFocus) answers.querySelector("a")?.focus();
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
  go(addressWith(state));
}

form.addEventListener("submit", submit);
for (const picker of form.querySelectorAll("select")) picker.addEventListener("change", submit);
login.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(login.elements.token.value.trim());
  login.reset();
  show();
});
answers.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  form.elements.q.focus();
  form.elements.q.select();
});
element("retry").addEventListener("click", show);
addEventListener("popstate", show);
show();

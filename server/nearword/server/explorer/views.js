// The cards of the page: an answer, a refusal, a word's change, and the welcome.

import { html } from "./dom.js";
import { map } from "./map.js";
import { snippets } from "./snippets.js";
import { addressWith } from "./state.js";

const MOST_NOTES = 10; // the server has suggestions for this many words
const READINGS = { word: "Read as a word", sum: "Read as a sum", text: "Read as a text" };
// What becomes of a word that is not stored.
const FATES = {
  refused: " is not in this index.",
  leftOut: " is not in this index, so this ranking leaves it out.",
  composed: " is not stored, so its vector is made from subwords.",
};

export const count = (number) => (number ?? 0).toLocaleString("en");

function link(text, q = text) {
  return html("a", { class: "chip", href: addressWith({ q }) }, html("bdi", {}, text));
}

function card(info, ...children) {
  const title = html("h2", {}, info.index);
  return html("section", { class: "card" }, title, ...children, info.size && infoPanel(info));
}

export function welcomeCard(info, examples) {
  return card(
    info,
    html(
      "div",
      { class: "welcome" },
      html("h3", {}, "Which words lie near each other?"),
      html("p", {}, "Type a word, a sum of words with + and -, or a sentence. Or start here:"),
      html("p", { class: "chips" }, examples.map((example) => link(example))),
    ),
  );
}

export function refusalCard(info, error, state) {
  const lines = error.unknownWords.map((unknown) => suggestion(unknown, state.q, FATES.refused));
  const message = lines.length ? lines : html("p", {}, error.message);
  return card(info, html("div", { class: "refusal", role: "alert" }, message));
}

/** `change` is what `changeOf` gives for a word, from the index `before` to the index `after`. */
export function changeCard(change, before, after) {
  const { word, status, kept, total, tied, lost = [], gained = [] } = change;
  const sentence = {
    added: ` is added: ${after} stores it, and ${before} does not.`,
    removed: ` is removed: ${before} stores it, and ${after} does not.`,
    shared: ` keeps ${kept} of its ${total} nearest words from ${before} to ${after}.`,
  }[status];
  const ties = tied && ` Of those, ${tied} only changed places with a word that ties.`;
  const row = (name, title, words) =>
    words.length && html("p", { class: `${name} chips` }, html("span", {}, title), words.map((w) => link(w)));
  return html(
    "section",
    { class: "card change" },
    html("p", {}, html("b", {}, html("bdi", {}, word)), sentence, ties),
    row("lost", "Lost", lost),
    row("gained", "Gained", gained),
  );
}

/** `other` is the answer of the index that this one is compared with, if there is one. */
export function answerCard(info, answer, state, other) {
  const caption = "The first two SVD components of these words. Distances are approximate.";
  const node = card(
    info,
    reading(answer),
    unstored(answer, state.q),
    html(
      "div",
      { class: "answer" },
      ranking(answer, other),
      html("figure", {}, map(answer), html("figcaption", {}, caption)),
    ),
    codePanel(answer, state),
  );
  // Pointing at a word in the list lights it on the map, and the other way round.
  for (const type of ["pointerover", "focusin"]) {
    node.addEventListener(type, ({ target }) => {
      const word = target.closest("[data-word]")?.dataset.word;
      for (const each of node.querySelectorAll("[data-word]")) {
        each.classList.toggle("lit", each.dataset.word === word);
      }
    });
  }
  return node;
}

function reading(answer) {
  const parts = answer.lookups.flatMap(({ word, stored }, at) => {
    if (!stored && !answer.composed.includes(word)) return html("s", { class: "chip" }, word);
    const chip = link(stored ?? word);
    chip.classList.toggle("composed", !stored);
    const weight = answer.weights?.[at] ?? 1;
    const sign = weight < 0 ? "−" : at && answer.reading === "sum" ? "+" : "";
    const factor = Math.abs(weight) === 1 ? "" : ` ${Math.abs(weight)} ×`;
    return [sign + factor && html("b", {}, sign + factor), chip];
  });
  return html("p", { class: "reading chips" }, html("span", {}, READINGS[answer.reading]), parts);
}

/** A line for each word that the index does not store. */
function unstored({ lookups, composed }, text) {
  const distinct = new Map(lookups.map((lookup) => [lookup.word, lookup]));
  return [...distinct.values()]
    .filter(({ stored }) => !stored)
    .slice(0, MOST_NOTES)
    .map((each) => suggestion(each, text, composed.includes(each.word) ? FATES.composed : FATES.leftOut));
}

function suggestion({ word, suggestions = [] }, text, fate) {
  const sentence = [html("b", {}, html("bdi", {}, word)), fate];
  if (suggestions.length) sentence.push(" Did you mean");
  else if (/\S[-+]\S/.test(word)) sentence.push(" To add or subtract, put spaces around + and -.");
  const links = suggestions.map((better) => link(better, replaced(text, word, better)));
  return html("p", { class: "suggestion chips" }, html("span", {}, sentence), links);
}

/** Replaces a whole word, and not the same letters inside a longer one. */
function replaced(text, word, better) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const whole = new RegExp(`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, "gu");
  return text.replace(whole.test(text) ? whole : word, () => better);
}

function ranking({ words = [], scores }, other) {
  if (!words.length) return html("p", {}, "No word passes these filters.");
  const rows = words.map((word, at) => {
    const bar = html("span", { class: "bar" });
    bar.style.setProperty("--score", Math.max(0, scores[at]));
    const row = html(
      "a",
      { href: addressWith({ q: word }), "data-word": word },
      html("span", { class: "word" }, html("bdi", {}, word)),
      bar,
      html("span", { class: "score" }, scores[at].toFixed(3)),
    );
    return html("li", { class: other?.words?.includes(word) ? "shared" : "" }, row);
  });
  return html("ol", { class: "ranking" }, rows);
}

function codePanel(answer, state) {
  const blocks = Object.entries(snippets(answer, state)).map(([language, code]) => {
    const text = html("pre", { "data-language": language }, code);
    const copy = html("button", { "aria-label": `Copy the ${language}` }, "Copy");
    copy.addEventListener("click", async () => {
      getSelection().selectAllChildren(text);
      // Browsers have no clipboard for plain HTTP beyond loopback.
      await navigator.clipboard?.writeText(code);
      copy.textContent = navigator.clipboard ? "Copied" : "Selected";
    });
    return html("div", { class: "code" }, html("h3", {}, language, copy), text);
  });
  return html("details", { id: `code-${answer.index}` }, html("summary", {}, "curl and Python"), blocks);
}

function infoPanel(info) {
  const listed = (object, show) =>
    Object.entries(object ?? {}).map(([name, value]) => `${name}: ${show(value)}`).join(", ");
  const facts = {
    Words: count(info.size),
    Dimension: count(info.dimension),
    Source: info.source,
    Version: count(info.version),
    Search: [info.kind, info.factory].filter(Boolean).join(", "),
    "Recall@10": listed(info.recall, (recall) => recall.toFixed(3)),
    "Stored lists": count(info.stored_lists),
    Frequencies: info.frequencies,
    "Word sets": listed(info.sets, (set) => `${count(set.known)} of ${count(set.lines)} known`),
    Fingerprint: info.fingerprint,
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [html("dt", {}, name), html("dd", {}, value)] : [],
  );
  const summary = html("summary", {}, "About this index");
  return html("details", { id: `info-${info.index}` }, summary, html("dl", {}, rows));
}

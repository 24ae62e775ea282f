// What `nearword diff` says of one word. Filters and the number of results play no part.

import { call } from "./api.js";

const NEIGHBOURS = 10;
const TIE = 1e-6; // cosines closer than this differ by float32 rounding alone

/** How a word, spelt as one of two indexes stores it, changes from the first to the second. */
export async function changeOf(word, names, signal) {
  const [old, next] = names.map((index) => (method, request) => call(method, { ...request, index }, signal));
  const [had, has] = await Promise.all([stored(old, [word]), stored(next, [word])]);
  if (!had.length) return { word, status: "added" };
  if (!has.length) return { word, status: "removed" };

  const request = { word, k: NEIGHBOURS, options: { exact: true } };
  const rankings = await Promise.all([old("neighbours", request), next("neighbours", request)]);
  const [before, after] = rankings.map((ranking) => ranking.words);
  const lost = before.filter((other) => !after.includes(other));
  const gained = after.filter((other) => !before.includes(other));
  // Which of several tied words takes the last place is chance, so such a swap loses nothing.
  let tied = 0;
  if (lost.length && gained.length) {
    const both = [ties(next, word, after.at(-1), lost), ties(old, word, before.at(-1), gained)];
    tied = Math.min(...(await Promise.all(both)));
  }
  const total = before.length;
  return { word, status: "shared", total, kept: total - lost.length + tied, tied, lost, gained };
}

/** Those of the words that an index stores in just that spelling. */
async function stored(ask, words) {
  const { lookups } = await ask("lookup", { words });
  return words.filter((word, at) => lookups[at].stored === word);
}

/** How many of the others are as near to the word as its last neighbour is. */
async function ties(ask, word, last, others) {
  const pairs = [last, ...(await stored(ask, others))].map((other) => ({ a: word, b: other }));
  const [least, ...scores] = (await ask("similarity_many", { pairs })).scores;
  return scores.filter((score) => score >= least - TIE).length;
}

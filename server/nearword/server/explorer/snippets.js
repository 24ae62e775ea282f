// The curl and the Python that give the ranking on the page.

import { token } from "./api.js";
import { rankingOptions } from "./state.js";

const HAS_TLS = location.protocol === "https:";
const IS_LOCAL = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(location.hostname);

const literal = JSON.stringify; // a JSON string is a Python string too
const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The plain method behind an answer, with its first argument for HTTP and for Python. */
function question(answer, text) {
  const words = answer.lookups.map((lookup) => lookup.word);
  if (answer.reading === "text") return ["search_text", { text }, literal(text)];
  if (answer.reading === "word") return ["neighbours", { word: words[0] }, literal(words[0])];
  const positive = words.map((word, at) => ({ word, weight: answer.weights[at] }));
  const pairs = positive.map(({ word, weight }) => `(${literal(word)}, ${weight})`);
  return ["most_similar", { positive }, `[${pairs.join(", ")}]`];
}

export function snippets(answer, state) {
  const [method, fields, argument] = question(answer, state.q);
  const [k, options] = [Number(state.k), rankingOptions(state)];
  const keywords = Object.entries({ k, ...options }).map(([name, v]) => `${name}=${literal(v)}`);
  const body = { ...fields, k, index: answer.index };
  if (Object.keys(options).length) body.options = options;
  const curl = [
    `curl ${shellQuoted(new URL(`v1/${method}`, location.href).href)}`,
    "-H 'Content-Type: application/json'",
    ...(token.get() ? ['-H "Authorization: Bearer $NEARWORD_TOKEN"'] : []),
    `-d ${shellQuoted(JSON.stringify(body))}`,
  ];
  const python = [
    ...(token.get() || HAS_TLS ? ["import os", ""] : []),
    "from nearword.client import Client",
    "",
    "words = Client(",
    ...clientArguments(answer.index).map((line) => `    ${line}`),
    ")",
    `for word, score in words.${method}(${[argument, ...keywords].join(", ")}):`,
    '    print(f"{score:.3f}", word)',
  ];
  return { curl: curl.join(" \\\n  "), Python: python.join("\n") };
}

function clientArguments(index) {
  const lines = [`${literal(location.origin)},`, `index=${literal(index)},`];
  if (HAS_TLS) lines.push('tls_ca=os.environ.get("NEARWORD_TLS_CA"),  # if the authority is private');
  if (token.get()) lines.push('token=os.environ["NEARWORD_TOKEN"],');
  if (token.get() && !HAS_TLS && !IS_LOCAL) lines.push("insecure=True,  # the token travels in clear");
  return lines;
}

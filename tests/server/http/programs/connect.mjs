// Calls a server through Connect's own client, and prints what came of each call.
import { Code, createClient } from "@connectrpc/connect";
import { compressionGzip, createConnectTransport } from "@connectrpc/connect-node";
import { AnalogyMethod, ErrorSchema, Nearword } from "./nearword_pb.js";

const [baseUrl, token] = process.argv.slice(2);
const headers = { authorization: `Bearer ${token}` };
const client = (options) =>
  createClient(Nearword, createConnectTransport({ baseUrl, httpVersion: "1.1", ...options }));
const plain = client();
const gzip = client({ sendCompression: compressionGzip, compressMinBytes: 0 });

const outcome = (call) =>
  call.catch((error) => ({ code: Code[error.code], details: error.findDetails(ErrorSchema) }));

const question = { word: "café", k: 3 };
const analogies = Array(10_000).fill({ a: "w1", b: "w2", c: "w3" });
const slow = { analogies, method: AnalogyMethod.MUL };
const outcomes = {
  plain: await outcome(plain.findNeighbours(question, { headers })),
  gzip: await outcome(gzip.findNeighbours(question, { headers })),
  empty: await outcome(plain.getInfo({}, { headers })),
  unknown: await outcome(plain.findNeighbours({ word: "itally" }, { headers })),
  anonymous: await outcome(plain.findNeighbours(question)),
  late: await outcome(plain.batchSolveAnalogy(slow, { headers, timeoutMs: 50 })),
};
console.log(JSON.stringify(outcomes));

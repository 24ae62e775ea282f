// Prints the vectors of some words as JSON, or the unknown words with their suggestions.
// Run: node client.js HOST:PORT WORD...
const path = require("node:path");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");
const protobuf = require("protobufjs");

const root = protobuf.loadSync([
  path.join(__dirname, "../../proto/nearword/v1/nearword.proto"),
  path.join(__dirname, "status.proto"),
]);
const definition = loader.fromJSON(root.toJSON(), { defaults: true });
const { Nearword } = grpc.loadPackageDefinition(definition).nearword.v1;

// `values` holds little-endian float32, row after row. It may start at any byte of its buffer,
// so a Float32Array, which needs alignment, cannot be laid over it.
function decodeVectors({ values, dimension }) {
  return Array.from({ length: values.length / 4 / dimension }, (_, row) =>
    Array.from({ length: dimension }, (_, i) => values.readFloatLE(4 * (row * dimension + i))),
  );
}

// Gives the nearword.v1.Error of a failed call, or null if it has none, as after a timeout.
function decodeDetails(error) {
  const [trailer] = error.metadata.get("grpc-status-details-bin");
  if (!trailer) return null;
  const status = root.lookupType("google.rpc.Status").decode(trailer);
  const packed = status.details.find((any) => any.type_url.endsWith("/nearword.v1.Error"));
  return packed ? root.lookupType("nearword.v1.Error").decode(packed.value) : null;
}

const [address, ...words] = process.argv.slice(2);
const client = new Nearword(address, grpc.credentials.createInsecure());

client.getVectors({ words }, { deadline: Date.now() + 10_000 }, (error, response) => {
  client.close();
  if (!error) {
    console.log(JSON.stringify({ vectors: decodeVectors(response) }));
    return;
  }
  process.exitCode = 1;
  const details = decodeDetails(error);
  if (error.code === grpc.status.NOT_FOUND && details) {
    const unknown = details.unknownWords.map(({ word, suggestions }) => ({ word, suggestions }));
    console.log(JSON.stringify({ unknown, omitted: details.unknownWordsOmitted }));
  } else {
    console.error(error.message);
  }
});

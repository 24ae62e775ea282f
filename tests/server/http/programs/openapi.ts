// Calls a server through the client that openapi-generator wrote. Prints an answer on each line.
import { Configuration, DefaultApi, FailureFromJSON, ResponseError } from "./generated";

declare const process: { argv: string[] };

async function main() {
  const [basePath, accessToken] = process.argv.slice(2);
  const api = new DefaultApi(new Configuration({ basePath, accessToken }));
  const print = (value: unknown) => console.log(JSON.stringify(value));

  print(await api.neighboursByQuery({ word: "café", k: 2, among: ["w1", "c++", "new york"] }));
  for (const options of [{ exact: true }, { among: ["w2", "w3"] }]) {
    print(await api.neighbours({ findNeighboursRequest: { word: "w1", k: 2, options } }));
  }
  const positive = [{ word: "w1" }, { word: "w2", weight: 2 }];
  print(await api.mostSimilar({ findMostSimilarRequest: { positive, k: 2 } }));
  const { values } = await api.vectors({ getVectorsRequest: { words: ["w1"] } });
  const { rankings } = await api.searchMany({ batchSearchVectorRequest: { vectors: values, k: 1 } });
  print(rankings[0]);
  await api.neighboursByQuery({ word: "itally" }).catch(async ({ response }: ResponseError) => {
    print(FailureFromJSON(await response.json()).error.unknownWords![0].suggestions);
  });
}

main();

// Posts a body twice with Node's fetch, whole and then in chunks, and prints each answer.
const [url, token, text] = process.argv.slice(2);
const headers = { authorization: `Bearer ${token}` };
for (const body of [text, new Blob([text]).stream()]) {
  const response = await fetch(url, { method: "POST", headers, body, duplex: "half" });
  console.log(await response.text());
}

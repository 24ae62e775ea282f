// Calls the server. The token stays in this tab, and never enters the address.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

/** The server could not be reached, or something else answered in its place. */
export class Unreachable extends Error {}

/** The server answered with an error. */
export class Refused extends Error {
  constructor(status, error) {
    super(error.message);
    this.status = status;
    this.unknownWords = error.unknown_words ?? [];
  }
}

export async function call(method, request, signal) {
  const headers = { "content-type": "application/json" };
  if (token.get()) headers.authorization = `Bearer ${token.get()}`;
  let response, body;
  try {
    response = await fetch(`v1/${method}`, {
      method: "POST",
      headers,
      body: JSON.stringify(request),
      signal: AbortSignal.any([signal, AbortSignal.timeout(30_000)]),
    });
    body = await response.json();
  } catch {
    throw new Unreachable(`The server at ${location.host} is not answering. Is it still running?`);
  }
  if (!response.ok) throw new Refused(response.status, body.error ?? body);
  return body;
}

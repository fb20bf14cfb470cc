import { parse } from "./json";

export class Refusal extends Error {
  constructor(
    message: string,
    readonly isConflict = false,
  ) {
    super(message);
  }
}

export const UNREACHABLE = "The server has stopped. Run `agenarc visualize` again.";

/** Calls a method of the server's `PageCalls`, at a relative address, which holds the token. */
export async function call<T = void>(method: string, parameters: object = {}): Promise<T> {
  const response = await fetch(`api/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(parameters),
  }).catch(() => {
    throw new Refusal(UNREACHABLE);
  });
  const text = await response.text();
  if (!response.ok) throw new Refusal(text, response.status === 409);
  return parse(text) as T;
}

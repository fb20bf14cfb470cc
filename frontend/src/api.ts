import { parse } from "./json";
import { ask, type Question } from "./state/questions";

export class Refusal extends Error {
  constructor(
    message: string,
    readonly isConflict = false,
  ) {
    super(message);
  }
}

export const UNREACHABLE = "The server has stopped. Run `agenarc visualize` again.";

const MUST_ASK = 428;

/**
 * Calls a method of the server's `PageCalls`, at a relative address, which holds the token.
 * If the server has a question, the user is asked, and the call is made again with the answer.
 */
export async function call<T = void>(method: string, parameters: object = {}): Promise<T> {
  const response = await fetch(`api/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(parameters),
  }).catch(() => {
    throw new Refusal(UNREACHABLE);
  });
  const text = await response.text();
  if (response.status === MUST_ASK) {
    const { answers = [] } = parameters as { answers?: string[] };
    const answer = await ask(parse(text) as Question);
    return call(method, { ...parameters, answers: [...answers, answer] });
  }
  if (!response.ok) throw new Refusal(text, response.status === 409);
  return parse(text) as T;
}

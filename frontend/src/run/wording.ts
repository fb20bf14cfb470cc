import type { ModelCall } from "../types";

export const plural = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function duration(milliseconds: number): string {
  if (milliseconds < 1) return "<1 ms";
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  return `${(milliseconds / 1000).toFixed(1)} s`;
}

/** Words the tokens of these calls, or gives "" if no provider counted them. */
export function tokens(calls: ModelCall[]): string {
  const counted = calls.filter((call) => call.tokensIn !== null || call.tokensOut !== null);
  const sum = (key: "tokensIn" | "tokensOut") =>
    counted.reduce((total, call) => total + (call[key] ?? 0), 0).toLocaleString("en");
  return counted.length ? `${sum("tokensIn")} → ${sum("tokensOut")} tokens` : "";
}

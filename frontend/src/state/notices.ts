import { create } from "zustand";
import { Declined } from "./questions";

const SHOWN_MS = 9000;

export const useNotice = create<{ text: string | null }>(() => ({ text: null }));

let timer: number | undefined;

export function complain(reason: unknown): void {
  if (reason instanceof Declined) return;
  useNotice.setState({ text: reason instanceof Error ? reason.message : String(reason) });
  clearTimeout(timer);
  timer = setTimeout(() => useNotice.setState({ text: null }), SHOWN_MS);
}

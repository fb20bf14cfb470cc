/** The one question that the page is asking, if any. */

import type { ReactNode } from "react";
import { create } from "zustand";

export interface Question {
  title: string;
  text: string;
  details?: ReactNode;
  /** Each answer, with the text of its button. The last is the main one. */
  options: Record<string, string>;
}

/** The user has cancelled, so the action that asked ends without a word. */
export class Declined extends Error {}

interface Asking {
  open: (Question & { id: number; settle(answer: string | null): void }) | null;
}

export const useQuestion = create<Asking>(() => ({ open: null }));

let asked = 0;

/** Gives the answer, or throws Declined. */
export function ask(question: Question): Promise<string> {
  useQuestion.getState().open?.settle(null);
  return new Promise((resolve, reject) => {
    const settle = (answer: string | null) => {
      useQuestion.setState({ open: null });
      if (answer === null) reject(new Declined());
      else resolve(answer);
    };
    useQuestion.setState({ open: { ...question, id: ++asked, settle } });
  });
}

import {
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleQuestionMark,
  CircleX,
  History,
  LoaderCircle,
} from "lucide-react";
import type { Standing } from "../state/tests";

// Each has a shape as well as a colour.
export const LOOKS = {
  passed: { Icon: CircleCheck, tone: "good" },
  failed: { Icon: CircleX, tone: "error" },
  error: { Icon: CircleQuestionMark, tone: "error" },
  weak: { Icon: CircleAlert, tone: "warning" },
  outdated: { Icon: History, tone: "idle" },
  unrun: { Icon: CircleDashed, tone: "idle" },
  running: { Icon: LoaderCircle, tone: "busy" },
};

export function StandingIcon({ test }: { test: { standing: Standing; words: string } }) {
  const { Icon, tone } = LOOKS[test.standing];
  return (
    <span className={`state ${tone}`} role="img" aria-label={test.words} title={test.words}>
      <Icon size={15} />
    </span>
  );
}

import { useQuestion } from "../state/questions";
import { Dialog } from "./Dialog";

export function Asking() {
  const question = useQuestion((state) => state.open);
  if (!question) return null;
  const { id, title, text, details, options, settle } = question;
  const others = Object.entries(options);
  const [main = "", label = ""] = others.pop() ?? [];
  return (
    <Dialog
      key={id}
      title={title}
      onClose={() => settle(null)}
      action={{ label, run: async () => settle(main) }}
      otherButtons={others.map(([answer, words]) => (
        <button type="button" key={answer} onClick={() => settle(answer)}>
          {words}
        </button>
      ))}
    >
      <p>{text}</p>
      {details}
    </Dialog>
  );
}

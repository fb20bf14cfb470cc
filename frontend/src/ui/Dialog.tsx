import { type ReactNode, useState } from "react";
import { Declined } from "../state/questions";

interface Props {
  title: string;
  onClose(): void;
  /** The main button. If its action throws, the dialog stays open and shows why. */
  action?: { label: string; run(): Promise<unknown>; dangerous?: boolean };
  otherButtons?: ReactNode;
  children: ReactNode;
}

const showModal = (dialog: HTMLDialogElement | null) => dialog?.showModal();

export function Dialog({ title, onClose, action, otherButtons, children }: Props) {
  const [error, setError] = useState("");
  const [busy, setBusy] = useState(false);
  const submit = async () => {
    setBusy(true);
    setError("");
    await action
      ?.run()
      .catch((reason: Error) => reason instanceof Declined || setError(reason.message));
    setBusy(false);
  };
  return (
    <dialog ref={showModal} onClose={onClose} aria-label={title}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit();
        }}
      >
        <h2>{title}</h2>
        {children}
        {error && <p className="note error">{error}</p>}
        <footer>
          <button type="button" onClick={onClose}>
            {action ? "Cancel" : "Close"}
          </button>
          {otherButtons}
          {action && (
            <button
              type="submit"
              className={action.dangerous ? "danger" : "primary"}
              disabled={busy}
            >
              {action.label}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}

import "@xyflow/react/base.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/canvas.css";
import "./styles/forms.css";
import "./styles/run.css";
import "./styles/tests.css";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { openProject } from "./state/editor";
import { complain, useNotice } from "./state/notices";
import { recover } from "./state/recovery";
import { listen } from "./state/runs";
import { watchTests } from "./state/tests";

// Actions do not catch the server's refusals: each one ends up here, and is shown.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
});

createRoot(document.getElementById("root") as HTMLElement).render(<App />);
listen();
openProject().then(
  ({ identity }) => {
    watchTests();
    return recover(identity);
  },
  // This notice stays, since there is nothing else on the page.
  (reason: Error) =>
    useNotice.setState({ text: `${reason.message} Mend that, and reload this page.` }),
);

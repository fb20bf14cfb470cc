"""`agenarc validate`."""

import json

import typer

from agenarc._base.text import plural
from agenarc.cli import new_app
from agenarc.cli._flow.options import BundleArgument, JsonOption
from agenarc.errors import EXIT_COULD_NOT_RUN

app = new_app()


@app.command()
def validate(bundle: BundleArgument, as_json: JsonOption = False) -> None:
    """List everything that is wrong with a bundle, without running it."""
    from agenarc.cli._flow.display import note
    from agenarc.runtime import check_flow

    problems = sorted(check_flow(bundle), key=lambda problem: problem.severity)
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print(json.dumps({"valid": not errors, "problems": [p._asdict() for p in problems]}))
    else:
        for problem in problems:
            note(str(problem))
        counts = ((errors, "error"), (len(problems) - errors, "warning"))
        found = [plural(n, noun) for n, noun in counts if n]
        verdict = f"{bundle} {'cannot run' if errors else 'is valid'}"
        print(f"{verdict}: {', '.join(found)}." if found else f"{verdict}.")
    if errors:
        raise typer.Exit(EXIT_COULD_NOT_RUN)

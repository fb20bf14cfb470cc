"""`agenarc runs`."""

import json
from contextlib import closing
from datetime import datetime

from agenarc.cli import new_app
from agenarc.cli._flow.options import JsonOption

app = new_app()


@app.command()
def runs(as_json: JsonOption = False) -> None:
    """List stored runs of flows, newest first."""
    from tabulate import tabulate

    from agenarc.config import get_config
    from agenarc.engine import CheckpointStore

    with closing(CheckpointStore(get_config().checkpoint_dir)) as store:
        stored = store.runs()
    rows = [
        {
            "run_id": run.id,
            "status": run.status,
            "started": datetime.fromtimestamp(run.started)
            .astimezone()
            .isoformat(timespec="seconds"),
            "bundle": run.bundle,
        }
        for run in stored
    ]
    if as_json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print("No runs yet. `agenarc run BUNDLE` starts one.")
    else:
        print(tabulate(rows, headers="keys", disable_numparse=True))
        if any(run.status == "interrupted" for run in stored):
            print("\nTo go on with an interrupted run: agenarc resume RUN_ID")

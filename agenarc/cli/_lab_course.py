"""The commands of `agenarc lab` that are about the course."""

from agenarc.cli import new_app

app = new_app()


@app.command("list")
def list_labs() -> None:
    """List the labs."""
    from tabulate import tabulate

    from agenarc.lab.catalog import bundled_labs

    labs = [lab.about for lab in bundled_labs()]
    rows = [(lab.id, lab.title, lab.role, lab.xp, lab.minutes) for lab in labs]
    print(tabulate(rows, headers=("Lab", "Title", "Role", "XP", "Minutes")))

"""`agenarc info`."""

from agenarc.cli import new_app
from agenarc.cli._flow.options import BundleArgument

app = new_app()


@app.command()
def info(bundle: BundleArgument) -> None:
    """Describe a bundle: its nodes, its edges, and what it may do."""
    from agenarc.cli._flow.display import show_warnings
    from agenarc.cli._flow.outline import outline
    from agenarc.runtime import open_flow

    with open_flow(bundle) as plan:
        show_warnings(plan)
        print(outline(plan))

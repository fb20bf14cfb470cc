"""The structure of a flow: what waits for what, and where the loops are."""

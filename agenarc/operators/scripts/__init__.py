"""Script_Node, and the two places where its code can run."""

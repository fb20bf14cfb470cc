"""The files that calls carry: what they say, and how one that holds a secret is hidden."""

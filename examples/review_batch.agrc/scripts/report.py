# ruff: noqa: F821
topics = [verdict and verdict["topic"] for verdict in verdicts]
urgent = [reviews[index] for index, verdict in enumerate(verdicts) if verdict and verdict["urgent"]]

result = {"topics": topics, "urgent": urgent, "errors": errors}

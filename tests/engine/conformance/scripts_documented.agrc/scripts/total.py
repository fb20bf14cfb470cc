values = _inputs["input"]  # noqa: F821
_result = sum(values)

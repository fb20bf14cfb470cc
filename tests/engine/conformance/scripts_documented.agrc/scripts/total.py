values = _inputs["input"]
_result = sum(values)

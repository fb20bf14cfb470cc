"""What scripts need once `dialect` has rewritten them. This source runs only in Monty."""

from typing import Any

# The names of the methods of each built-in type. The engine fills it in.
_METHODS: dict[str, list[str]] = {}


def _getattr(value: Any, name: str, *default: Any) -> Any:
    try:
        return getattr(value, name)
    except AttributeError:
        # Monty can call a built-in method, and cannot hand one over: so a function stands for it.
        if isinstance(value, type) and name in _METHODS.get(value.__name__, ()):
            return eval("lambda owner, *a, **k: owner." + name + "(*a, **k)")
        if name in _METHODS.get(type(value).__name__, ()):
            return eval("lambda *a, **k: owner." + name + "(*a, **k)", {"owner": value})
        if default:
            return default[0]
        raise


def _hasattr(value: Any, name: str) -> bool:
    missing: list[Any] = []
    return _getattr(value, name, missing) is not missing


def _first(items: Any, lap: Any) -> Any:
    for item in items:
        found = lap([item])
        if found:
            return found
    return []


def _delete(container: Any, key: Any) -> None:
    if type(key).__name__ == "slice":
        for index in sorted(list(range(len(container)))[key], reverse=True):
            container.pop(index)
    elif isinstance(container, (dict, list)):
        container.pop(key)
    else:
        raise TypeError(f"'{type(container).__name__}' object does not support item deletion")


_helpers = {
    "getattr": _getattr,
    "hasattr": _hasattr,
    "_getattr": _getattr,
    "_first": _first,
    "_delete": _delete,
    "_iter": iter,
    "_slice": slice,
}

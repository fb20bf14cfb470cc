"""What providers can take of a response schema."""

from typing import Any

from agenarc._base.extras import from_extra


def is_for_an_object(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "object"


def restricted(schema: Any) -> dict[str, Any] | None:
    """Gives a schema in the form that Anthropic takes, or None if it has no such form.

    It closes every object, which would leave one with free keys always empty.
    """
    with from_extra("flows", "A flow that calls a model"):
        from anthropic import transform_schema
    try:
        return None if _has_free_keys(schema) else transform_schema(schema)
    except (ValueError, TypeError, AssertionError):
        return None


def _has_free_keys(schema: Any) -> bool:
    if isinstance(schema, list):
        return any(map(_has_free_keys, schema))
    if not isinstance(schema, dict):
        return False
    more = schema.get("additionalProperties", not schema.get("properties"))
    is_open = more is not False or "patternProperties" in schema
    return (is_open and is_for_an_object(schema)) or _has_free_keys(list(schema.values()))

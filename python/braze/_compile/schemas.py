from collections.abc import Mapping, Sequence
from typing import Any


def by_name(schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that a call of an operator gives, without the defaults of the others."""
    return dict(zip((argument.name for argument in schema.arguments), args, strict=False), **kwargs)

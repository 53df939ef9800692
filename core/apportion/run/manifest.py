"""What was run, as JSON types and with no secret."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any

import attrs
import numpy as np

from ..errors import HIDDEN, redact
from ..files import plain
from ..prices import Price
from ..registry.lookup import reference
from .components import Components

_SECRET = re.compile(
    r"(^|[_-])(\w*key|token|secret|passw(or)?d|auth(orization)?|credentials?|cookies?|headers"
    r"|fingerprint|connection_?string|dsn)$",
    re.IGNORECASE,
)
_LONGEST_LIST = 1000
_DEEPEST = 8


def manifest_of(components: Components) -> dict[str, Any]:
    """Its `config` can be passed to `explain`, where components were named and not objects."""
    specs = {
        each.kind: {"kind": each.offer.name, **_public(_options(each.component))}
        for each in components
    }
    explanation = plain(_options(components.settings) | specs)
    return {
        "config": {"backend": explanation.pop("backend"), "explanation": explanation},
        "components": {
            each.kind: {
                key: getattr(each.offer, key) for key in ("name", "distribution", "version")
            }
            for each in components
        },
        "versions": _versions().copy(),
    }


def what_changes_values(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """A manifest's config without the settings that only say how the work is done."""
    config = manifest["config"]
    return {**config, "explanation": config["explanation"] | {"n_jobs": None, "store": None}}


@cache
def _versions() -> dict[str, str]:
    own = importlib.metadata.version("apportion")
    return {"apportion": own, "numpy": np.__version__, "python": platform.python_version()}


def _options(component: Any) -> dict[str, Any]:
    """A field can stay out with `repr=False`, or say how it is shown with metadata "public"."""
    fields = attrs.fields(type(component)) if attrs.has(type(component)) else ()
    return {
        field.alias: field.metadata.get("public", lambda value: value)(
            getattr(component, field.name)
        )
        for field in fields
        if field.init and field.repr
    }


def _public(value: Any, depth: int = 0) -> Any:
    """JSON types without secrets. A model or its data is only named."""
    if isinstance(value, str | os.PathLike):
        return redact(str(value))
    if value is None or isinstance(value, int | float | np.number):
        return plain(value)
    if isinstance(value, Price):
        return plain(value)
    if depth < _DEEPEST and isinstance(value, Mapping):
        return {
            str(key): HIDDEN if _is_secret(key, item) else _public(item, depth + 1)
            for key, item in islice(value.items(), _LONGEST_LIST)
        }
    if depth < _DEEPEST and isinstance(value, list | tuple) and len(value) <= _LONGEST_LIST:
        return [_public(item, depth + 1) for item in value]
    return reference(value)


def _is_secret(key: object, item: object) -> bool:
    return (
        isinstance(item, str | Mapping | list | tuple)
        and bool(item)
        and bool(_SECRET.search(str(key)))
    )

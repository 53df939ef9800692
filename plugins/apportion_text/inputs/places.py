"""Places in the user's input, which is JSON or objects, and copies of it with some changed."""

import copy
import json
import re
from collections import deque
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Any

import numpy as np
from attrs import frozen

type Path = tuple[Any, ...]
"""The keys, positions or attributes that lead to a place."""

_NO_FIELDS = (str, bytes, int, float, list, np.ndarray, type(None))


class Edit(Enum):
    DELETE = "delete"


@frozen(eq=False)
class Place:
    """A value and the way to it. Fields are named in snake case, and found in camel case too."""

    value: Any
    path: Path = ()

    def find(self, *names: str) -> Place | None:
        """The first of these fields that has a value."""
        if isinstance(self.value, _NO_FIELDS):
            return None
        is_mapping = isinstance(self.value, Mapping)
        for name in names:
            for key in (name, camel_case(name)):
                value = self.value.get(key) if is_mapping else getattr(self.value, key, None)
                if value is not None and not callable(value):
                    return Place(value, (*self.path, key))
        return None

    def get(self, *names: str) -> Any:
        return found.value if (found := self.find(*names)) else None

    def string(self, *names: str) -> str | None:
        value = self.get(*names)
        return str.__str__(value) if isinstance(value, str) else None  # an enum's own text

    def fields(self) -> dict[str, Place]:
        """Those that are not null, and not private to an object."""
        own = self.value if isinstance(self.value, Mapping) else _attributes(self.value)
        return {
            re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key)).lower(): Place(value, (*self.path, key))
            for key, value in own.items()
            if value is not None
        }

    def items(self) -> list[Place]:
        """The members of a list. Anything else stands for a list of itself."""
        if not is_list(self.value):
            return [self]
        return [Place(item, (*self.path, at)) for at, item in enumerate(self.value)]

    def unwrapped(self) -> Place:
        """The record inside LangChain's `dumpd` or `message_to_dict`; or else this one."""
        key = "kwargs" if self.get("lc") else "data" if self.string("type") else ""
        inner = self.find(key) if key and isinstance(self.value, Mapping) else None
        return inner if inner and isinstance(inner.value, Mapping) else self


@cache
def camel_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])_([a-z])", lambda found: found[1].upper(), name)


def is_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):  # pandas reads Parquet's lists so
        return value.ndim == 1 and value.dtype.kind in "OUT"
    return isinstance(value, list | tuple | deque) and not hasattr(value, "_fields")


def is_record(value: Any) -> bool:
    return not isinstance(value, _NO_FIELDS) and not is_list(value)


def is_empty(value: Any) -> bool:
    return (isinstance(value, str | Mapping) or is_list(value)) and not len(value)


def _attributes(item: Any) -> dict[str, Any]:
    own = item._asdict() if hasattr(item, "_asdict") else getattr(item, "__dict__", {})
    return {key: value for key, value in own.items() if value is not None and key[:1] != "_"}


def as_json(value: Any) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        return dict(item) if isinstance(item, Mapping) else _attributes(item) or str(item)

    return json.dumps(value, ensure_ascii=False, default=plain, skipkeys=True, check_circular=False)


def edited(value: Any, edits: Mapping[Path, Any]) -> Any:
    """A copy with these places changed or deleted. An outer edit overrides those inside it.

    Lists and mappings are always new, since a backend may write to what it is given.
    """
    if () in edits:
        return edits[()]
    inner: dict[Any, dict[Path, Any]] = {}
    for (key, *rest), new in edits.items():
        inner.setdefault(key, {})[tuple(rest)] = new
    if isinstance(value, Mapping):
        pairs = ((key, edited(item, inner.get(key, {}))) for key, item in value.items())
        return {key: item for key, item in pairs if item is not Edit.DELETE}
    if is_list(value):
        items = (edited(item, inner.get(at, {})) for at, item in enumerate(value))
        kept = [item for item in items if item is not Edit.DELETE]
        return tuple(kept) if isinstance(value, tuple) else kept
    changes = {}
    for name, within in inner.items():
        old = getattr(value, name)
        new = edited(old, within)
        changes[name] = ([] if is_list(old) else None) if new is Edit.DELETE else new
    return _with_attributes(value, changes) if changes else value


def _with_attributes(item: Any, changes: dict[str, Any]) -> Any:
    if hasattr(item, "_replace"):
        return item._replace(**changes)
    new = copy.copy(item)
    for name, value in changes.items():
        object.__setattr__(new, name, value)
    return new

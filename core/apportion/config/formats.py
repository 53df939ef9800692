"""Reads YAML, TOML and JSON so that a value means what its author typed."""

import json
import math
import re
import tomllib
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import yaml

from ..errors import ConfigError
from ..files import read_text

MAX_CHARACTERS = 200_000
MAX_DEPTH = 100
MAX_YAML_VALUES = 100_000
_TAG = "tag:yaml.org,2002:"


class _Number(float):
    """A number that remembers its spelling, so that `answer: 1.50` stays "1.50" as text."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return str(self._text)


class _Loader(yaml.SafeLoader):
    """YAML 1.1 reads `no` as false, `010` as 8 and `12:30` as 750. Here they stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(_TAG + "float", lambda _, node: _Number(node.value))


def read_config(path: str | PathLike[str]) -> Any:
    text = read_text(path, MAX_CHARACTERS)
    parse = {".json": parse_json, ".toml": _parse_toml}.get(Path(path).suffix.lower(), parse_yaml)
    return parse(text, str(path))


def parse_yaml(text: str, where: str) -> Any:
    def parse() -> Any:
        # A few aliases can stand for billions of values, so they are counted before they expand.
        _check_size(yaml.compose(text, _Loader), _node_children, MAX_YAML_VALUES)
        return yaml.load(text, _Loader)

    return _parsed(parse, "YAML", where)


def parse_json(text: str, where: str) -> Any:
    return _parsed(
        lambda: json.loads(text, parse_float=_Number, object_pairs_hook=_unique), "JSON", where
    )


def _parse_toml(text: str, where: str) -> Any:
    return _parsed(lambda: tomllib.loads(text, parse_float=_Number), "TOML", where)


def _parsed(parse: Callable[[], Any], language: str, where: str) -> Any:
    try:
        _check_size(data := parse(), _children)
        return data
    except RecursionError:
        problem = f"it is nested more than {MAX_DEPTH} deep"
    except yaml.MarkedYAMLError as error:
        # The error's own text quotes the line, which may hold a key.
        mark = error.problem_mark
        problem = f"{error.problem}" + (f" (line {mark.line + 1})" if mark else "")
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        problem = str(error)
    raise ConfigError(f"Cannot read {where} as {language}: {problem}.")


def _unique(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} appears twice")
        mapping[key] = value
    return mapping


def _children(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _node_children(node: Any) -> Iterable[Any]:
    if isinstance(node, yaml.MappingNode):
        _unique((key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        return [part for pair in node.value for part in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def _check_size(
    root: Any, children: Callable[[Any], Iterable[Any]], most: float = math.inf
) -> None:
    level, count = [root], 0
    for _ in range(MAX_DEPTH + 1):
        parents, level = level, []
        for parent in parents:
            level.extend(children(parent))
            if count + len(level) > most:
                raise ValueError(f"it holds more than {most:,} values")
        if not level:
            return
        count += len(level)
    raise RecursionError

"""Turns a mapping of options into an attrs object, with errors that name the option."""

import os
import typing
from annotationlib import Format, call_evaluate_function
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from numbers import Real
from pathlib import PurePath
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin

import attrs

from ..errors import ConfigError, suggest
from .discovery import Offer, is_reference, load

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def configure(target: Any, options: Mapping[str, Any], where: str) -> Any:
    """An instance of a class, or a copy of an attrs object, with these options."""
    cls = target if isinstance(target, type) else type(target)
    if not attrs.has(cls) and target is not cls:
        raise ConfigError(f"The {where} takes no options, but got {', '.join(map(str, options))}.")
    values = _converted(cls, options, where, target is cls) if attrs.has(cls) else options
    try:
        return cls(**values) if target is cls else attrs.evolve(target, **values)
    except (TypeError, ValueError) as error:
        # attrs' own validators put the field and the value after the message.
        raise ConfigError(f"In {where}: {error.args[0] if error.args else error}") from error


def _converted(cls: Any, options: Mapping[str, Any], where: str, complete: bool) -> dict[str, Any]:
    fields = {field.alias: field for field in attrs.fields(cls) if field.init}
    for name in options:
        if name not in fields:
            raise ConfigError(f"Unknown option {name!r} in {where}. {suggest(name, fields)}")
    for name, field in fields.items():
        if complete and field.default is attrs.NOTHING and name not in options:
            raise ConfigError(f"The {where} needs the option {name!r}.")
    hints, values = _annotations(cls) if options else {}, {}
    for name, value in options.items():
        hint = Any if fields[name].converter else hints.get(fields[name].name, Any)
        try:
            values[name] = _convert(value, hint)
        except (TypeError, ValueError, OverflowError) as error:
            raise ConfigError(f"The option {name!r} in {where} {error}.") from error
    return values


@lru_cache
def _annotations(cls: type) -> dict[str, Any]:
    """Resolving them takes longer than a cheap game's whole run. A type that is imported for type
    checkers only stays a name."""
    return typing.get_type_hints(cls, format=Format.FORWARDREF)


def _number(value: Any, _: object) -> float:
    if isinstance(value, Real | str) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(value)
    raise ValueError("must be a number")


def whole_number(value: Any, _: object = None) -> int:
    if type(value) is int or (hasattr(value, "__index__") and not isinstance(value, bool)):
        return int(value)
    with suppress(ValueError):
        if (number := _number(value, float)).is_integer():
            return int(number)
    raise ValueError("must be a whole number")


def _truth(value: Any, _: object) -> bool:
    if (truth := _TRUTHS.get(str(value).lower())) is None:
        raise ValueError("must be true or false")
    return truth


def _text(value: Any, _: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        raise ValueError("must be text: put it in quotes")
    return str(value)


def _choice(value: Any, hint: Any) -> Any:
    for choice in get_args(hint):
        if str(choice).lower() == str(value).lower():
            return choice
    raise ValueError(f"cannot be {value!r}. {suggest(value, map(str, get_args(hint)))[:-1]}")


def _either(value: Any, hint: Any) -> Any:
    members = [member for member in get_args(hint) if member is not NoneType]
    if type(value) in get_args(hint):
        return value
    problems = []
    for member in members:
        try:
            return _convert(value, member)
        except (TypeError, ValueError) as error:
            problems.append(str(error))
    raise ValueError(", or ".join(dict.fromkeys(problems)))


def _several(value: Any, hint: Any) -> Any:
    """A lone item stands for a list of one."""
    if value is None or isinstance(value, Mapping):
        raise ValueError("must be a list")
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    converted = [_convert(item, get_args(hint)[0]) for item in items]
    return (tuple if get_origin(hint) is Sequence else get_origin(hint))(converted)


def _is_list(hint: Any) -> bool:
    return get_origin(hint) in (list, set, frozenset, Sequence) or (
        get_origin(hint) is tuple and get_args(hint)[1:] == (...,)
    )


def _mapping(value: Any, hint: Any) -> Any:
    if not isinstance(value, Mapping):
        raise ValueError("must be a mapping of names to values")
    keys, items = get_args(hint) or (Any, Any)
    return {_convert(k, keys): _convert(v, items) for k, v in value.items()}


def _nested(value: Any, cls: Any) -> Any:
    if isinstance(value, cls):
        return value
    return configure(cls, _mapping(value, dict), cls.__name__.lower())


def _function(value: Any, _: object) -> Any:
    if isinstance(value, str) and is_reference(value):
        value = load(Offer("function", value, value, ""))
    if not callable(value):
        raise ValueError("must be a function, or name one as module:attribute")
    return value


_CONVERTERS: dict[Any, Callable[[Any, Any], Any]] = {
    float: _number,
    int: whole_number,
    bool: _truth,
    str: _text,
    Literal: _choice,
    Union: _either,
    dict: _mapping,
    Mapping: _mapping,
    Callable: _function,
}


def _convert(value: Any, hint: Any) -> Any:
    """The value as the annotated type. For any other annotation, it stays as it is."""
    if isinstance(hint, TypeAliasType):
        return _convert(value, call_evaluate_function(hint.evaluate_value, Format.FORWARDREF))
    if _is_list(hint):
        return _several(value, hint)
    if get_origin(hint) is tuple:
        return tuple(_convert(*pair) for pair in zip(value, get_args(hint), strict=True))
    if isinstance(hint, type) and attrs.has(hint):
        return _nested(value, hint)
    if isinstance(hint, type) and issubclass(hint, Enum | PurePath):
        return hint(value)
    convert = _CONVERTERS.get(get_origin(hint) or hint)
    return convert(value, hint) if convert else value

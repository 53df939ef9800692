"""A component's description and options, read from its source so that nothing heavy loads."""

import ast
import inspect
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from ..errors import ApportionError
from .discovery import Offer, load


class Description(NamedTuple):
    summary: str
    options: list[str]
    """Each as `name` or `name=default`."""


def describe(offer: Offer) -> Description:
    if isinstance(offer.target, str):
        with suppress(ImportError, OSError, SyntaxError, LookupError, AttributeError, ValueError):
            return _from_source(*offer.target.split(":", 1))
    try:
        return _from_object(load(offer))
    except ApportionError as error:
        return Description(f"Broken. {error}", [])


def _from_object(target: Any) -> Description:
    fields = getattr(target, "__attrs_attrs__", ())
    options = [
        field.alias
        + (f"={field.default!r}" if isinstance(field.default, int | float | str) else "")
        for field in fields
        if field.init
    ]
    return Description((inspect.getdoc(target) or "").partition("\n")[0], options)


def _from_source(module: str, name: str) -> Description:
    node = _definitions(module)[name]
    if isinstance(node, ast.ImportFrom):
        parent = module.rsplit(".", node.level)[:1] if node.level else []
        return _from_source(".".join([*parent, *filter(None, [node.module])]), name)
    options = []
    if isinstance(node, ast.ClassDef):
        for base in node.bases:
            with suppress(LookupError, ImportError, OSError, AttributeError):
                options += _from_source(module, ast.unparse(base)).options
        options += filter(None, (_option(n) for n in node.body if isinstance(n, ast.AnnAssign)))
    latest = {option.partition("=")[0]: option for option in options}
    return Description((ast.get_docstring(node) or "").partition("\n")[0], [*latest.values()])


def _option(node: ast.AnnAssign) -> str | None:
    name, default = ast.unparse(node.target), node.value
    if isinstance(default, ast.Call):
        keywords = {keyword.arg: keyword.value for keyword in default.keywords}
        default = keywords.get("default")
        if "init" in keywords and ast.unparse(keywords["init"]) == "False":
            return None
    if "ClassVar" in ast.unparse(node.annotation):
        return None
    shown = isinstance(default, ast.Constant) and default.value is not None
    return name.lstrip("_") + (f"={ast.unparse(default)}" if default and shown else "")


@cache
def _definitions(module: str) -> dict[str, ast.ClassDef | ast.FunctionDef | ast.ImportFrom]:
    spec = _find(module)
    if spec.submodule_search_locations:
        raise LookupError("a package may load its names in any way")
    found: dict[str, ast.ClassDef | ast.FunctionDef | ast.ImportFrom] = {}
    for node in ast.parse(spec.loader.get_source(module) or "").body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            found[node.name] = node
        elif isinstance(node, ast.ImportFrom):
            found |= {alias.name: node for alias in node.names if not alias.asname}
    return found


def _find(module: str) -> Any:
    """As `importlib.util.find_spec`, which would run the parent packages."""
    parent = module.rpartition(".")[0]
    path: Sequence[str] | None = _find(parent).submodule_search_locations if parent else None
    for finder in sys.meta_path:
        if spec := finder.find_spec(module, path):
            return spec
    raise ImportError(module)

"""Reads tool definitions, and writes each as chat completions has it."""

import json
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from attrs import frozen

from apportion import ConfigError

from .parts import Losses
from .places import Edit, Path, Place, as_json, camel_case, is_list, is_record

_SCHEMAS = ("parameters", "input_schema", "parameters_json_schema")
_FROM_LANGCHAIN = "langchain_core.utils.function_calling:convert_to_openai_tool"
_READ = ("type", "name", "description", "strict", "function", "custom", *_SCHEMAS)
_NOT_FOR_THE_MODEL = (
    *("cache_control", "defer_loading", "eager_input_streaming", "allowed_callers", "behavior"),
    *("title", "annotations", "icons", "meta", "_meta", "execution"),
)


@frozen(eq=False)
class Tool:
    name: str
    definition: Any
    """In chat completions' form, if it has one there."""
    at: Path
    holder: Path
    """Gemini lists several functions in one tool."""


@frozen
class Toolbox:
    tools: list[Tool]
    place: Place

    def edits(self, kept: list[Tool]) -> dict[Path, Any]:
        if len(kept) == len(self.tools):
            return {}
        if isinstance(self.place.value, str):
            listed = Place(json.loads(self.place.value)).items()
            return {self.place.path: as_json([listed[tool.at[-1]].value for tool in kept])}
        holders = {tool.holder for tool in kept}
        gone = (tool for tool in self.tools if tool not in kept)
        return {tool.at if tool.holder in holders else tool.holder: Edit.DELETE for tool in gone}


def read_tools(place: Place, losses: Losses) -> Toolbox:
    listed = place
    if isinstance(place.value, str):  # as ShareGPT has them
        try:
            listed = Place(json.loads(place.value), place.path)
        except ValueError as error:
            raise ConfigError(f"The tools are text, and not JSON: {error}") from error
    if not is_list(listed.value):
        raise ConfigError("The tools must be a list of definitions.")
    tools: list[Tool] = []
    for number, entry in enumerate(listed.items(), 1):
        declarations = entry.find("function_declarations") if listed is place else None
        for tool in declarations.items() if declarations else [entry]:
            if hasattr(tool.value, "tool_call_schema"):  # LangChain's own, so it is installed
                tool = Place(resolve_name(_FROM_LANGCHAIN)(tool.value), tool.path)
            if not is_record(tool.value) or callable(tool.value) or not tool.fields():
                raise ConfigError(
                    f'Tool {number} must look like {{"name": ..., "parameters": ...}}.'
                )
            tools.append(Tool(*_definition(tool, losses), tool.path, entry.path))
        if declarations:
            losses.refused += (f"the tool {k}" for k in entry.fields() if "declarations" not in k)
    return Toolbox(tools, place)


def _definition(tool: Place, losses: Losses) -> tuple[str, Any]:
    inner, kind = tool.find("function", "custom"), tool.string("type")
    name = (inner or tool).string("name")
    if name and inner and isinstance(tool.value, Mapping):
        return name, {"type": "function", **tool.value}
    if not name or kind not in (None, "function", "custom"):
        name = name or kind or next(iter(tool.fields()))
        losses.refused.append(f"the vendor's own tool {name}")
        return name, tool.value
    schema = json.loads(as_json((inner or tool).get(*_SCHEMAS)))
    function = {
        "name": name,
        "description": (inner or tool).string("description"),
        "parameters": _json_schema(schema),
        "strict": tool.get("strict"),
    }
    unread = (key for key in (inner or tool).fields() if key not in _READ + _NOT_FOR_THE_MODEL)
    losses.refused += (f"{key} in the tool {name}" for key in unread)
    return name, {"type": "function", "function": {k: v for k, v in function.items() if v}}


def _json_schema(schema: Any) -> Any:
    """Gemini writes types in capitals. Its SDK also writes keywords in snake case, and nulls."""
    if not isinstance(schema, dict) or not str(schema.get("type") or "ANY").isupper():
        return schema
    new = {camel_case(key): value for key, value in schema.items() if value is not None}
    if isinstance(new.get("type"), str):
        new["type"] = new["type"].lower()
    if isinstance(new.get("properties"), dict):
        new["properties"] = {key: _json_schema(each) for key, each in new["properties"].items()}
    if isinstance(new.get("anyOf"), list):
        new["anyOf"] = list(map(_json_schema, new["anyOf"]))
    return new | ({"items": _json_schema(new["items"])} if "items" in new else {})

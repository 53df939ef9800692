"""An input and its config, from a command's flags."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import asdict
from typer import get_text_stream

from ..config.formats import parse_json
from ..config.settings import Config
from ..files import read_stream, read_text
from ..hookspecs import KINDS
from ..registry.adapters import AdaptedPartitioner, adapt
from ..registry.describe import describe
from ..registry.lookup import DEFAULT, find


def merge_config(
    path: Path | None, backend: Any, options: Mapping[str, Any], **settings: Any
) -> Config:
    """The file's config, overridden by a `backend` flag, its `options` and other `settings`."""
    loaded = Config.load(path) if path else Config()
    merged = asdict(loaded.explanation, recurse=False)
    for name, flag in settings.items():
        if name in KINDS and merged[name] is not None:
            flag = _overridden(name, merged[name], flag)
        elif name == "stop" and merged[name]:
            flag = asdict(merged[name]) | flag
        merged[name] = flag
    return Config({**_overridden("backend", loaded.backend, backend or {}), **options}, merged)


def takes_path(config: Config) -> bool:
    """Whether the partitioner reads a file itself, and so wants its path."""
    return adapt(AdaptedPartitioner, config.explanation.partitioner).takes_path


def read_input(file: Path) -> Any:
    if file == Path("-"):
        text = read_stream(get_text_stream("stdin", "utf-8-sig"), "standard input")
    else:
        text = read_text(file)
    # An editor's final line break is not part of the prompt.
    return parse_json(text, str(file)) if file.suffix.lower() == ".json" else text.rstrip("\n")


def _overridden(kind: str, configured: Any, flag: Any) -> dict[str, Any]:
    """A flag that names another component keeps the configured options that this one has too."""
    old, new = (dict(s) if isinstance(s, Mapping) else {"kind": s} for s in (configured, flag))
    name = old.pop("kind", DEFAULT)
    if old and new.get("kind", name) not in (name, DEFAULT) and name != DEFAULT:
        shared = {option.partition("=")[0] for option in describe(find(kind, new["kind"])).options}
        old = {option: value for option, value in old.items() if option in shared}
    return {"kind": name, **old, **new}

"""Reading and writing users' files, and turning records into JSON types."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4

import attrs

from .errors import ConfigError

MAX_CHARACTERS = 50_000_000
JSON_LINES = ".jsonl", ".ndjson"


@contextmanager
def file_errors(verb: str, path: str | PathLike[str]) -> Iterator[None]:
    """Turn a failure to read or write `path` into a `ConfigError` that names it."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise ConfigError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


def read_text(path: str | PathLike[str], limit: int = MAX_CHARACTERS) -> str:
    """A UTF-8 file of at most `limit` characters, with any line ends as line feeds."""
    with file_errors("read", path), Path(path).expanduser().open(encoding="utf-8-sig") as file:
        return read_stream(file, path, limit)


def read_stream(file: TextIO, path: str | PathLike[str], limit: int = MAX_CHARACTERS) -> str:
    with file_errors("read", path):
        text = file.read(limit + 1)
    if len(text) > limit:
        raise ConfigError(f"{path} is longer than the limit of {limit:,} characters.")
    if "\0" in text:
        raise ConfigError(f"{path} holds a NUL, so it is not UTF-8 text. Save it as UTF-8.")
    return text


def check_writable(
    path: str | PathLike[str], inputs: Iterable[str | PathLike[str] | None] = ()
) -> None:
    """Refuse a path now that would fail once calls are paid for, or that is one of `inputs`."""
    file = Path(path).expanduser()
    with file_errors("write", path):
        for source in (Path(source).expanduser() for source in inputs if source):
            if file.is_file() and os.path.isfile(source) and file.samefile(source):
                raise OSError("it is also an input")
        if file.is_dir() or not file.parent.is_dir():
            raise OSError("it is a folder" if file.is_dir() else "its folder does not exist")
        if not os.access(file if file.exists() else file.parent, os.W_OK):
            raise OSError("permission denied")


def spreadsheet_safe(text: str) -> str:
    """A CSV cell that a spreadsheet shows as text and never runs as a formula."""
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{text}" if risky else text


def write_file(path: str | PathLike[str], contents: str | bytes) -> None:
    """An old file stays whole until the new one is."""
    data = contents.encode(errors="backslashreplace") if isinstance(contents, str) else contents
    file = Path(path).expanduser()
    with file_errors("write", path):
        target = file.resolve()
        if not (
            target.is_file() and os.access(target, os.W_OK) and os.access(target.parent, os.W_OK)
        ):
            file.write_bytes(data)
            return
        scratch = target.with_name(f".apportion-{uuid4().hex}")
        try:
            scratch.touch(mode=target.stat().st_mode & 0o777)
            scratch.write_bytes(data)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def plain(value: Any) -> Any:
    """JSON types only. What is not finite becomes None, and what JSON lacks becomes its text."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if attrs.has(type(value)):
        return plain(attrs.asdict(value, recurse=False))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=repr)
    if not hasattr(value, "tolist"):
        return str(value)
    is_finite = getattr(value, "dtype", None) == "float64" and (abs(value) < math.inf).all()
    return value.tolist() if is_finite else plain(value.tolist())

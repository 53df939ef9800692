"""From a path, bytes or an address to a file's contents."""

import base64
import io
import os
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote_to_bytes

from apportion import ConfigError, redact

MAX_DOWNLOAD_BYTES = 2**28
_TIMEOUT_SECONDS = 30


def is_address(given: Any) -> bool:
    """Text that names a place, on the web or on this machine, and does not hold the data."""
    return isinstance(given, str) and not given.startswith("data:")


def is_web_address(given: Any) -> bool:
    return isinstance(given, str) and given.lower().startswith(("http://", "https://"))


def is_file(given: Any) -> bool:
    return isinstance(given, str | bytes | os.PathLike)


def name_of(given: Any) -> str:
    if isinstance(given, os.PathLike) or is_address(given):
        return redact(os.fspath(given))[:200]
    return "the data given"


def from_base64(text: str) -> bytes:
    try:
        # Gemini's SDK writes the alphabet that is safe in URLs. This reads both.
        return base64.urlsafe_b64decode(text + "==")
    except ValueError as error:
        raise ConfigError(f"An image or a sound of the input is not base64: {error}.") from error


def opened(given: Any, fetch: bool) -> BinaryIO:
    """A prompt may come from a stranger, so its text names no file or server unless allowed."""
    if is_address(given) and not fetch:
        raise ConfigError(
            f"The input names the address {name_of(given)}, which was not fetched. To allow "
            'that, give the partitioner the option fetch, as in {"kind": "media", "fetch": true}.'
        )
    if isinstance(given, bytes):
        return io.BytesIO(given)
    if isinstance(given, str) and not is_address(given):
        head, _, data = given.partition(",")
        return io.BytesIO(from_base64(data) if head.endswith(";base64") else unquote_to_bytes(data))
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        if is_web_address(given):
            with urlopen(given, timeout=_TIMEOUT_SECONDS) as response:
                contents = response.read(MAX_DOWNLOAD_BYTES + 1)
            if len(contents) > MAX_DOWNLOAD_BYTES:
                raise OSError(f"it is over {MAX_DOWNLOAD_BYTES >> 20} MiB")
            return io.BytesIO(contents)
        is_file_url = isinstance(given, str) and given.startswith("file:")
        return (Path.from_uri(given) if is_file_url else Path(given).expanduser()).open("rb")
    except (OSError, ValueError, HTTPException) as error:
        reason = redact(str(getattr(error, "strerror", None) or error))
        raise ConfigError(f"Cannot read {name_of(given)}: {reason}.") from error

"""Where a server is, and which secrets may go there."""

import base64
import os
import re
from urllib.parse import SplitResult, parse_qsl, unquote, urlencode, urlsplit

from attrs import field, frozen

from apportion import ConfigError

from .secrets import HIDDEN, SECRET_NAME, possible_keys, public_path

_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY = "OPENAI_API_KEY"
_DEFAULT_PORTS = {"http": 80, "https": 443}


@frozen
class Address:
    """A base URL, taken apart so that a key in its login, path or query is never shown."""

    origin: str
    path: str = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)
    query: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Address:
        try:
            parts = urlsplit(url.strip())
            host, port = parts.hostname, parts.port
        except ValueError:
            host = None
        if not host or parts.scheme not in _DEFAULT_PORTS or _has_stray_at(parts):
            raise ConfigError(
                "The base URL must look like http://localhost:8000/v1 or https://example.com/v1, "
                "with any punctuation in a password percent-encoded."
            )
        host = f"[{host}]" if ":" in host else host
        suffix = "" if port in (None, _DEFAULT_PORTS[parts.scheme]) else f":{port}"
        login = unquote(parts.username or ""), unquote(parts.password or "")
        return cls(
            origin=f"{parts.scheme}://{host}{suffix}",
            path=re.sub(r"(/chat)?/completions$", "", parts.path.rstrip("/")),
            login=login if any(login) else None,
            query=dict(parse_qsl(parts.query, keep_blank_values=True)),
        )

    @classmethod
    def default(cls) -> Address:
        """The server that OPENAI_API_KEY is meant for."""
        return cls.parse(os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL)

    @property
    def url(self) -> str:
        return self.origin + self.path

    @property
    def public(self) -> str:
        origin = self.origin.replace("://", f"://{HIDDEN}@") if self.login else self.origin
        return origin + public_path(self.path) + (f"?{HIDDEN}" if self.query else "")

    @property
    def is_default(self) -> bool:
        try:
            return self.origin == self.default().origin
        except ConfigError:
            return False

    @property
    def identity(self) -> str:
        """What may choose the model, such as an API version, without what only opens the door."""
        kept = sorted(item for item in self.query.items() if not SECRET_NAME.search(item[0]))
        return f"{self.url}?{urlencode(kept)}"

    def authorization(self, key_variable: str | None) -> str | None:
        """The header to send, if any. Messages omit the variable's name, which may be a key."""
        if self.login:
            if key_variable:
                raise ConfigError("Use a login in the base URL or api_key_env, not both.")
            return "Basic " + base64.b64encode(":".join(self.login).encode()).decode()
        variable = key_variable or (_OPENAI_KEY if self.is_default else None)
        key = os.environ.get(variable, "").strip() if variable else ""
        if key_variable and not key:
            raise ConfigError(
                "The environment variable that api_key_env names is not set. "
                "The option takes the name of a variable, such as MY_API_KEY, never the key."
            )
        if not key and self.url == _OPENAI_URL:
            raise ConfigError(f"Set {_OPENAI_KEY} in the environment, or give a base_url.")
        if not re.fullmatch(r"[!-~]*", key):
            raise ConfigError("The API key has a space or a character outside ASCII in it.")
        return f"Bearer {key}" if key else None

    @property
    def secrets(self) -> set[str]:
        """What a server may quote back and no message may show."""
        found = {value for name, value in self.query.items() if SECRET_NAME.search(name)}
        if self.login:
            found.add(self.login[1] or self.login[0])
        segments = [part for part in self.path.split("/") if public_path(part) == HIDDEN]
        return found | possible_keys([*segments, *map(unquote, segments), *self.query.values()])


def public_url(url: str | None) -> str | None:
    return url and Address.parse(url).public


def _has_stray_at(parts: SplitResult) -> bool:
    """A bare /, ? or # in a password ends the host early, so the user name would pass for one."""
    return "@" in parts.path + parts.query + parts.fragment

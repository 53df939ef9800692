"""The errors that users see."""

import difflib
import importlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .contracts import Floats, Masks
    from .result.result import Result

HIDDEN = "***"
_URL_LOGIN = re.compile(r"(?<=://)[^\s/]*@")
_PASSWORD = re.compile(r"((?:password|pwd|secret|key|token|signature)=)[^\s;&'\"]+", re.I)
_URL_QUERY = re.compile(r"(://[^\s?]{0,2000}\?)[^\s'\"]+")


def redact(text: str) -> str:
    """Hide what may be a key: a URL's login and query, and a connection string's password."""
    return _PASSWORD.sub(r"\1***", _URL_QUERY.sub(r"\1***", _URL_LOGIN.sub("***@", text)))


class ApportionError(Exception):
    """The base of every error that Apportion raises on purpose."""

    exit_code = 1
    paid: tuple[Masks, Floats] | None = None
    """The coalitions and payoffs that the run had when it failed."""
    run: str | None = None
    """The id under which the store keeps what that run paid for."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class ConfigError(ApportionError):
    """The input or the settings are wrong."""

    exit_code = 2


class BackendError(ApportionError):
    """The model or payoff function failed, or gave something that is not a payoff."""

    exit_code = 3


class StoreError(BackendError):
    """The store cannot be read or written."""


class Halt(BaseException):
    """Ends an estimator from inside a call. It is no `Exception`, so that none swallows it."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class CallFailed(Exception):
    """The input at `position` of a batch failed, so that the error can name its coalition."""

    def __init__(self, position: int, cause: Exception) -> None:
        super().__init__(position, cause)
        self.position, self.cause = position, cause


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` is the estimate so far, if there was enough for one."""

    exit_code = 130

    def __init__(self, result: Result | None, run: str | None = None, advice: str = "") -> None:
        super().__init__(f"Interrupted. {advice}".strip())
        self.result, self.run = result, run


@contextmanager
def blamed_on(kind: str, error_type: type[ApportionError]) -> Iterator[None]:
    """Turn a component's own exception into an error that says whose it is."""
    try:
        yield
    except ApportionError:
        raise
    except Exception as error:
        raise error_type(f"The {kind} failed: {type(error).__name__}: {error}") from error


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence or two that offer the valid names, nearest first."""
    names = sorted(valid)
    if not names:
        return "There are none."
    near = difflib.get_close_matches(str(name).lower()[:100], names)
    guess = f"Did you mean {' or '.join(map(repr, near))}? " if near else ""
    return f"{guess}Valid names: {', '.join(names)}."


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs {module.partition('.')[0]}, which cannot be imported ({error}). "
            f'Install apportion[{extra}]: in a clone, run pip install ".[{extra}]"'
        ) from error

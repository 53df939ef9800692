"""Requests through the official client, and its failures in plain words."""

import asyncio
import itertools
import json
import logging
import re
import textwrap
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any

from apportion import BackendError, require

from .options import Json, ModelOptions
from .secrets import HIDDEN, possible_keys
from .throttle import LONGEST_ASKED_PAUSE, Throttle, asked_pause

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
_NO_QUOTA = re.compile(r'insufficient_quota|"quotaId":\s*"[^"]*PerDay')
_FILTER_CODES = ("content_filter", "invalid_prompt", "content_policy_violation")
_PAUSES_PER_RETRY = 8
_LIBRARY_LOGS = ("openai._base_client", "httpx2", "httpcore2.http11")
_is_sending = ContextVar("is_sending", default=False)
_CONNECT_SECONDS = 10
_PLAIN_HEADERS = ("Accept", "Content-Type", "User-Agent")


class HttpError(BackendError):
    """The server answered with an error, or with the status 0 not at all."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Rejected(HttpError):
    """The server will not take this request, though it may take another."""


class Unavailable(HttpError):
    """The server takes no request for now: it is down, busy or locked."""


class Server:
    """Connects at the first request. Its calls must all run on one event loop."""

    def __init__(self, options: ModelOptions) -> None:
        self._options, self._address = options, options.address
        self._throttle = Throttle(options.concurrency)
        self._openai = require("openai", "openai")
        # Each call in flight has a client to itself: a shared pool scans all of its connections
        # twice a call, which soon costs more than the rest of the call does.
        self._clients: list[Any] = []
        self._idle: list[Any] = []

    async def post(self, path: str, body: Json) -> Json:
        """The reply, which has a first choice. Rate limits are waited out here, for all calls."""
        for refusals in itertools.count():
            async with self._throttle.turn() as sent_at:
                try:
                    data = await self._send(path, body)
                    break
                except self._openai.APIStatusError as error:
                    if error.code in _FILTER_CODES:  # A filtered prompt comes as an error.
                        return {"choices": [{"finish_reason": f"content_filter: {error.code}"}]}
                    pause = asked_pause(error.response.headers, error.response.text)
                    if not self._should_wait(error.response, pause, refusals):
                        raise self._status_error(error) from None
                    self._throttle.slow_down(sent_at, pause)
        self._throttle.speed_up()
        try:
            reply: Json = json.loads(data)
            if isinstance(reply["choices"][0], dict):
                return reply
        except ValueError, LookupError, TypeError:
            pass
        said = self.quote(data.decode(errors="replace"))
        return {"choices": [{"error": f"it sent no completion, but: {said}"}]}

    def _should_wait(self, response: Any, pause: float | None, refusals: int) -> bool:
        most = _PAUSES_PER_RETRY * self._options.max_retries
        return (
            response.status_code == 429
            and not _NO_QUOTA.search(response.text)
            and (pause or 0) <= LONGEST_ASKED_PAUSE
            and max(refusals, self._throttle.pauses) < most
        )

    async def _send(self, path: str, body: Json) -> bytes:
        """The client retries timeouts, lost connections and the server's own failures."""
        client = self._idle.pop() if self._idle else self._new_client()
        sending = _is_sending.set(True)
        try:
            # Raw bytes skip the client's models, which cost a quarter of a call's CPU time.
            data: bytes = await client.post(
                path, cast_to=bytes, body=body, options={"headers": self._headers}
            )
        except self._openai.APITimeoutError:
            raise self.error(
                f"gave no reply within {self._options.timeout:g} seconds. If it is only slow, "
                "raise the option timeout or lower concurrency.",
                Unavailable,
            ) from None
        except self._openai.APIConnectionError as error:
            raise self.error(
                f"cannot be reached: {self.quote(repr(error.__cause__))}", Unavailable
            ) from None
        finally:
            _is_sending.reset(sending)
            self._idle.append(client)
        return data

    async def close(self) -> None:
        for client in self._clients:
            await client.close()

    def error(self, problem: str, kind: type[BackendError] = BackendError) -> BackendError:
        return kind(f"The server at {self._address.public} {problem}")

    def quote(self, text: object) -> str:
        """The server's own words, short and without any secret that it repeats."""
        text = str(text)
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return textwrap.shorten(text, 400, placeholder=" ...") or "(nothing)"

    def _status_error(self, error: Any) -> BackendError:
        status, body = error.status_code, error.body
        if isinstance(body, list) and body and isinstance(body[0], dict):  # Gemini
            body = body[0].get("error", body)
        if isinstance(body, dict):
            body = body.get("message") or body.get("detail") or body
        said = f"answered HTTP {status}: {self.quote(body or '')}"
        failure = self.error(f"{said}\n{self._advice(status, error.response.text)}".strip())
        kind = Rejected if status in (400, 404, 405, 422, 501) else Unavailable
        return kind(str(failure), status)

    def _advice(self, status: int, text: str) -> str:
        if _NO_QUOTA.search(text) or status == 402:
            return "The quota is used up. Add credit or wait, then run the same command again."
        if status in (401, 403) and not (self._authorization or self._options.extra_headers):
            return (
                "No key was sent. Name its environment variable in the option api_key_env, or "
                "set OPENAI_BASE_URL to this server's address so that OPENAI_API_KEY goes to it."
            )
        if status == 404:
            return "Check the model's name and the base URL, which usually ends in /v1."
        if status == 429:
            return "The rate limit did not lift. Run it again later, or raise max_retries."
        if 300 <= status < 400:
            return "Redirects are not followed. Give the final address as the base URL."
        return ""

    @cached_property
    def _authorization(self) -> str | None:
        if any(name.lower() == "authorization" for name in self._options.extra_headers):
            return None
        return self._address.authorization(self._options.api_key_env)

    @cached_property
    def _secrets(self) -> set[str]:
        options = self._options
        headers = list(options.extra_headers.values())
        found = self._address.secrets | possible_keys([options.extra_body, headers])
        return {*found, *(self._authorization or "").split()[1:]} - {"", options.model}

    def _new_client(self) -> Any:
        address, timeout = self._address, self._options.timeout
        for name in _LIBRARY_LOGS:
            logging.getLogger(name).addFilter(_is_anothers)
        client = self._openai.AsyncOpenAI(
            base_url=address.url,
            api_key="set-for-each-request",
            default_query=address.query,
            max_retries=self._options.max_retries,
            timeout=self._openai.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            http_client=self._openai.DefaultAsyncHttpxClient(
                verify=_certificates(),
                follow_redirects=False,
                mounts={f"all://{host}": None for host in _LOOPBACK},  # Never through a proxy.
                event_hooks={"response": [self._read]},
            ),
        )
        self._clients.append(client)
        return client

    @cached_property
    def _headers(self) -> dict[str, Any]:
        """The client adds headers from OPENAI_* variables, which only the default server gets."""
        omit, own = self._openai.omit, [*self._clients[0].default_headers, "Authorization"]
        added = () if self._address.is_default else own
        wanted = {name.lower(): omit for name in added if name not in _PLAIN_HEADERS}
        wanted["authorization"] = self._authorization or omit
        wanted |= {name.lower(): text.strip() for name, text in self._options.extra_headers.items()}
        # Some versions of the client replace a header only if it is spelt as theirs is.
        spelt = {name: omit for name in own if name.lower() in wanted}
        spelling = {name.lower(): name for name in own}
        return spelt | {spelling.get(name, name): value for name, value in wanted.items()}

    async def _read(self, response: Any) -> None:
        # The client's timeout is per read, so a trickle of keep-alive bytes would defeat it.
        try:
            async with asyncio.timeout(self._options.timeout):
                await response.aread()
        except TimeoutError as error:
            raise require("httpx2", "openai").ReadTimeout("The reply never ended.") from error
        if response.status_code == 429:
            response.headers["x-should-retry"] = "false"


@cache
def _certificates() -> Any:
    """Loading them takes as long as twenty calls do, so all clients share them."""
    return require("httpx2", "openai").create_ssl_context()


def _is_anothers(record: logging.LogRecord) -> bool:
    """The libraries log URLs, headers and bodies whole, and any of those may hold a key."""
    return not _is_sending.get()

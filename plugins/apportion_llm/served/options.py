"""The options that say which served model to call, and how: the backend's and the judge's."""

import json
import math
import re
from typing import Any, Literal

from attrs import Attribute, field, frozen, validators

from apportion import Price

from ..conversation import answer_text
from .address import Address, public_url
from .secrets import HIDDEN, public_body, texts_in

type Json = dict[str, Any]

SHORT_ALLOWANCE = 16
_OWN_FIELDS = {"model", "messages", "prompt", "stream", "n", "echo", "max_tokens", "temperature"}
_WAS_HIDDEN = f"has {HIDDEN} where a result's manifest hid a part of it: put that part back"


@frozen(kw_only=True)
class ModelOptions:
    model: str = field(validator=validators.min_len(1))
    base_url: str | None = field(
        default=None, repr=lambda url: repr(public_url(url)), metadata={"public": public_url}
    )
    api_key_env: str | None = field(default=None, repr=False)
    extra_headers: dict[str, str] = field(factory=dict, repr=False)
    extra_body: dict[str, Any] = field(
        factory=dict, repr=lambda body: repr(public_body(body)), metadata={"public": public_body}
    )
    max_tokens: int | None = field(default=None, validator=validators.optional(validators.gt(0)))
    temperature: float | None = field(default=0.0)
    price: Price | None = None
    revision: str | None = None
    router: bool = False
    concurrency: int = field(default=8, validator=[validators.ge(1), validators.le(1000)])
    timeout: float = field(default=120.0, validator=[validators.gt(0), validators.le(86_400)])
    max_retries: int = field(default=4, validator=validators.ge(0))

    @base_url.validator
    def _is_url(self, attribute: Attribute[str | None], url: str | None) -> None:
        if url is not None and HIDDEN in Address.parse(url).path:
            raise ValueError(f"base_url {_WAS_HIDDEN}")

    @extra_headers.validator
    def _are_headers(self, attribute: Attribute[dict[str, str]], headers: dict[str, str]) -> None:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII):
                raise ValueError("a name in extra_headers may have only letters, digits, - and _")
            if not re.fullmatch(r"[ -~]+", value.strip()):
                raise ValueError(f"the header {name} must be one line of ASCII, and not blank")
        has_login = self.api_key_env or (self.base_url and self.address.login)
        if has_login and "authorization" in map(str.lower, headers):
            raise ValueError("an Authorization header cannot go with api_key_env or a login")

    @extra_body.validator
    def _is_extra(self, attribute: Attribute[Json], body: Json) -> None:
        if taken := sorted(_OWN_FIELDS & body.keys()):
            raise ValueError(f"extra_body cannot set {', '.join(taken)}: the backend does")
        if self.max_tokens and "max_completion_tokens" in body:
            raise ValueError("give max_tokens, or max_completion_tokens in extra_body, not both")
        try:
            json.dumps(body, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"extra_body must be JSON: {error}") from error
        if HIDDEN in texts_in({**body, "stop": None}):
            raise ValueError(f"extra_body {_WAS_HIDDEN}")

    @temperature.validator
    def _is_temperature(self, attribute: Attribute[float | None], value: float | None) -> None:
        if value is not None and not 0 <= value < math.inf:
            raise ValueError(f"temperature must be a number of at least 0, not {value}")

    @property
    def address(self) -> Address:
        return Address.parse(self.base_url) if self.base_url else Address.default()

    @property
    def given_allowance(self) -> int | None:
        """The user's limit on a reply's tokens, under either of its names."""
        return self.max_tokens or self.extra_body.get("max_completion_tokens")

    @property
    def fields(self) -> Json:
        """What goes beside each prompt."""
        sampling = {} if self.temperature is None else {"temperature": float(self.temperature)}
        return {"model": self.model, **self.extra_body, **sampling}


@frozen(kw_only=True)
class BackendOptions(ModelOptions):
    answer: str | None = field(default=None, converter=answer_text)
    versus: str | None = field(default=None, converter=answer_text)
    mode: Literal["auto", "score", "generate"] = field(
        default="auto", validator=validators.in_(("auto", "score", "generate"))
    )
    system: str | None = None
    chat: bool | None = None
    refusals: Literal["error", "empty"] = field(
        default="error", validator=validators.in_(("error", "empty"))
    )
    repeats: int = field(default=8, validator=validators.ge(0))

    @property
    def given_allowance(self) -> int | None:
        """Where only a given answer is scored, nothing but a probe needs a reply."""
        only_scores = self.mode == "score" and self.answer
        return super().given_allowance or (SHORT_ALLOWANCE if only_scores else None)

    @answer.validator
    @versus.validator
    def _has_text(self, attribute: Attribute[str | None], text: str | None) -> None:
        if text is not None and not text.strip():
            raise ValueError(f"{attribute.name} is blank: give some text, or leave it out")
        if text is not None and self.answer == self.versus:
            raise ValueError("versus is the same as the answer, so every value would be 0")

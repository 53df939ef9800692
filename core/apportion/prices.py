"""What a served model charges."""

import math
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen, validators

_amount: Any = validators.and_(validators.ge(0.0), validators.lt(math.inf))


@frozen
class Price:
    """Money for a million tokens, in any currency."""

    input: float = field(validator=_amount)
    output: float = field(default=0.0, validator=_amount)
    cached_input: float | None = field(default=None, validator=validators.optional(_amount))
    """For prompt tokens that the server had cached. By default, as `input`."""

    def of_tokens(self, prompt: float, completion: float = 0) -> float:
        return (prompt * self.input + completion * self.output) / 1e6

    def of(self, usage: Mapping[str, int]) -> float:
        """`prompt_tokens` includes `cached_tokens`, as in OpenAI's replies."""
        saving = 0 if self.cached_input is None else self.input - self.cached_input
        full = self.of_tokens(usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0))
        return full - usage.get("cached_tokens", 0) * saving / 1e6

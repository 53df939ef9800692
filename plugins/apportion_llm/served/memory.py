"""The names under which a server's replies are stored. They are part of the store's format."""

import json
from collections.abc import Callable
from typing import Any

from apportion import Task

from .options import Json, ModelOptions
from .requests import Dialect
from .secrets import without_credentials

UNCHECKED = 0
"""The version of the replies that Apportion 0.1 stored, with no check of the model behind them."""
UNCHECKED_ALLOWANCE = {"max_tokens": 128, "max_completion_tokens": 4096}
"""The default allowances that those were asked for with."""


class Memory:
    """Each model that has stood behind one name is a version, numbered from 1."""

    def __init__(self, options: ModelOptions, task: Task) -> None:
        self._options, self._task = options, task
        headers = {name.lower(): value for name, value in options.extra_headers.items()}
        routing = without_credentials(headers)
        self._server = ["openai", options.address.identity, options.revision]
        self._server += [routing] if routing else []

    def name(self, *facts: object) -> str:
        return json.dumps([*self._server, *facts], sort_keys=True)

    def reply_name(self, version: int, kind: str, dialect: Dialect, *facts: object) -> str:
        """Names all that changes a reply of this kind: "generate", "answer" or "score"."""
        # The allowance changes the model's own answer, but not the score of a given one.
        allowance = 1 if kind == "score" else self._options.given_allowance
        facts += ("continued",) if dialect.continues else ()
        if version == UNCHECKED:
            limit = {dialect.limit_field: allowance or UNCHECKED_ALLOWANCE[dialect.limit_field]}
            return self.name(kind, describe(dialect, dialect.fields | limit), *facts)
        fields = without_credentials(dialect.fields)
        return self.name(version, kind, describe(dialect, fields), allowance, *facts)

    def remember(self, name: str, compute: Callable[[], object]) -> Any:
        return json.loads(self._task.remember(name, lambda: json.dumps(compute())))

    def recall(self, name: str) -> Any:
        """None if nothing is remembered."""
        text = self.recall_text(name)
        return text and json.loads(text)

    def recall_text(self, name: str) -> str | None:
        def unknown() -> str:
            raise LookupError

        try:
            return self._task.remember(name, unknown)
        except LookupError:
            return None

    def versions(self) -> list[list[str]]:
        """For each version from 1 up, the names that the server gave its model."""
        found: list[list[str]] = []
        while (names := self.recall(self._about(len(found) + 1, "names"))) is not None:
            found.append(names)
        return found

    def add_version(self, version: int, names: list[str]) -> None:
        self.remember(self._about(version, "names"), lambda: names)

    def mark_blended(self, version: int) -> None:
        self.remember(self._about(version, "blended"), lambda: True)

    def is_blended(self, version: int) -> bool:
        return bool(self.recall(self._about(version, "blended")))

    def _about(self, version: int, fact: str) -> str:
        return self.name("version", self._options.model, version, fact)


def describe(dialect: Dialect, fields: Json) -> Json:
    return {"chat": dialect.chat, "system": dialect.system, "fields": fields}

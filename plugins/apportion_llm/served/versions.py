"""Keeps apart the replies of different models that a server has put behind one name."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from apportion import Question, Reply, Task, all_coalitions

from ..conversation import Prompt
from .memory import UNCHECKED, UNCHECKED_ALLOWANCE, Memory
from .model import Model, OverBudget
from .options import BackendOptions
from .sameness import MOST_WITNESSES, Witness, has_changed

_ALL_COALITIONS_UP_TO, _LEFT_OUT, _RANDOM = 7, 96, 32
_GLANCE, _CLOSER_LOOK = 2, 8
# A false alarm before a run costs its calls again, and one after it costs the result.
_ENOUGH_BEFORE, _ENOUGH_AFTER = 1, 3
_CHANGED = (
    "The server does not answer as it did when replies to this input were stored, so it may have "
    "another model. Those replies were not used."
)
_UNCONFIRMED = "The budget had no room to check that the server kept one model during the run."


class Answered(NamedTuple):
    prompt: Prompt | Question
    replies: list[Reply]


class Evidence(NamedTuple):
    """What one version has stored of this input."""

    witnesses: list[Witness]
    has_whole_input: bool


class Versions:
    def __init__(self, options: BackendOptions, task: Task, model: Model, memory: Memory) -> None:
        self._options, self._task, self._model, self._memory = options, task, model, memory

    def names(self, unchecked_names: list[str]) -> list[list[str]]:
        """For each version, what the server called its model."""
        return [unchecked_names, *self._memory.versions()]

    def has_whole_input(self, answered: Sequence[Answered]) -> bool:
        whole = self._task.input
        question = Question(whole, self._options.answer or "", self._options.versus)
        return any(each.prompt in (whole, question) for each in answered)

    def choose(self, evidence_of: Callable[[int], Evidence], unchecked_names: list[str]) -> int:
        """The version whose stored replies the server still gives, or else a new one."""
        names = self.names(unchecked_names)
        newest, was_passed_over = len(names) - 1, False
        for version in range(newest, -1, -1):
            if self._memory.is_blended(version):
                continue
            witnesses, has_whole_input = evidence_of(version)
            if not (has_whole_input or (version == newest and (version or witnesses))):
                continue
            glance = _GLANCE if version == newest else _CLOSER_LOOK
            if (
                self._is_named(names[version])
                and not has_changed(witnesses, glance=glance, enough=_ENOUGH_BEFORE)
                and not (version == UNCHECKED and self._were_cut_off(witnesses))
            ):
                return version
            was_passed_over |= bool(witnesses)
        if was_passed_over:
            self._model.note(_CHANGED)
        self._memory.add_version(newest + 1, self._model.names)
        return newest + 1

    def choose_offline(self, evidence_of: Callable[[int], Evidence]) -> int | None:
        """With no server to ask, the newest version that has explained this input."""
        for version in range(len(self._memory.versions()), -1, -1):
            if not self._memory.is_blended(version) and evidence_of(version).has_whole_input:
                return version
        return None

    def confirm(self, version: int, witnesses: list[Witness]) -> None:
        """After the run, the server must still answer as it did at the start."""
        try:
            if not has_changed(witnesses, glance=_GLANCE, enough=_ENOUGH_AFTER):
                return
        except OverBudget:
            self._model.note(_UNCONFIRMED)
            return
        self._memory.mark_blended(version)
        raise self._model.server.error(
            "no longer answers as it did when this run began, so its model has changed on the "
            "way. The replies of the two will not be used. Run it again to explain the new model."
        )

    def stored(self, fingerprint: str, *, of_questions: bool = False) -> list[Answered]:
        """What the store has of this input. With cases, of the first: now and in the first run."""
        options, task = self._options, self._task
        inputs: list[Prompt | Question] = [
            Question(prompt, options.answer or "", options.versus) if of_questions else prompt
            for prompt in self._likely_prompts
        ]
        if task.answers_vary:
            name = self._memory.name("first case", list(map(str, task.partition.players)))
            now = [task.input, options.answer, options.versus]
            question = Question(*self._memory.remember(name, lambda: now))
            if (first := question if of_questions else question.prompt) not in inputs:
                inputs.append(first)
        found = zip(inputs, task.recall(fingerprint, inputs), strict=True)
        return [Answered(each, replies) for each, replies in found if replies]

    @cached_property
    def _likely_prompts(self) -> list[Prompt]:
        """Coalitions that an earlier run probably asked for, of this input or of a similar one."""
        partition, rng = self._task.partition, np.random.default_rng(0)
        assert partition.render is not None
        n = len(partition.players)
        if n <= _ALL_COALITIONS_UP_TO:
            masks = list(all_coalitions(n))
        else:
            alone = [np.arange(n) == player for player in rng.permutation(n)[:_LEFT_OUT]]
            masks = [np.ones(n, bool), np.zeros(n, bool), *(~mask for mask in alone)]
            masks += [*alone[:_RANDOM], *(rng.random((_RANDOM, n)) < 0.5)]
        # Images and sounds are slow to render, and many large ones would fill the memory.
        most = min(partition.batch_size, 2 * MOST_WITNESSES if partition.media else len(masks))
        if len(masks) > most:
            masks = sorted(masks, key=lambda mask: not mask.all())[:most]
        return list({prompt_key(each): each for each in map(partition.render, masks)}.values())

    def _is_named(self, names: list[str]) -> bool:
        now = self._model.names
        return self._options.router or not (names and now) or names == now

    def _were_cut_off(self, witnesses: list[Witness]) -> bool:
        """Whether the model now writes on past the short allowance that was once the default."""
        limit = UNCHECKED_ALLOWANCE[self._model.dialect.limit_field]
        goes_on = any(
            isinstance(old, str) and isinstance(new, str) and new != old and new.startswith(old)
            for each in witnesses
            for old in each.earlier
            for new in each.fresh
            if len(str(old)) >= limit
        )
        is_long = goes_on or self._model.most_completion_tokens > limit
        return is_long and not self._options.given_allowance


def as_witnesses(
    answered: Sequence[Answered], ask: Callable[[Any], Reply], fresh: Answered | None = None
) -> list[Witness]:
    """The most telling first: the longest prompt, then unlike replies, the empty and the long."""
    by_length = sorted(answered, key=lambda each: -len(prompt_key(each.prompt)))
    first_of_kind = {str(each.replies[0]): at for at, each in reversed(list(enumerate(by_length)))}

    def rank(at: int) -> tuple[bool, bool, bool, int]:
        reply = by_length[at].replies[0]
        length = len(reply) if isinstance(reply, str) else at + 1
        return at > 0, first_of_kind[str(reply)] != at, length > 0, -length

    chosen = [by_length[at] for at in sorted(range(len(by_length)), key=rank)[:MOST_WITNESSES]]
    drawn = {prompt_key(fresh.prompt): fresh.replies} if fresh else {}
    return [
        Witness(partial(ask, prompt), replies, list(drawn.get(prompt_key(prompt), ())))
        for prompt, replies in chosen
    ]


def prompt_key(prompt: Prompt | Question) -> str:
    return json.dumps(prompt)

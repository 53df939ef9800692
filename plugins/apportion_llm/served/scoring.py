"""Replies that are the log-probabilities of an answer's tokens."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from attrs import frozen

from apportion import ConfigError, Evaluator, Question, Reply

from ..conversation import Prompt, split_calls
from .alignment import (
    NO_LOG_PROBABILITIES,
    Scored,
    Unscorable,
    score_parts,
    split_answer,
    text_before,
)
from .generating import text_again
from .model import Model, abridged
from .run import ServedRun
from .sameness import Witness
from .server import Rejected
from .versions import Evidence, as_witnesses

_OPEN_REASONING, _CLOSE_REASONING = "<think>", "</think>\n\n"
_NOT_STORED = "it did not when this input was explained"


@frozen
class Target:
    """What is scored: the parts of the answer, and of `versus` if there is one."""

    texts: Sequence[Sequence[str]]
    lead: str = ""
    """Goes before each text, and is not scored."""

    @property
    def answer(self) -> str:
        return "".join(self.texts[0])

    async def score(self, model: Model, prompt: Prompt) -> tuple[list[float], Counter[str]]:
        scores, usage = [], Counter[str]()
        for parts, sign in zip(self.texts, (1, -1), strict=False):
            tokens, used, _ = await model.echo(prompt, self.lead + "".join(parts))
            usage += used
            try:
                scores += [sign * score for score in score_parts(parts, tokens)]
            except Unscorable as error:
                raise model.server.error(
                    f"cannot score the answer after {abridged.repr(prompt)}: {error}. "
                    "Choose a scorer, to compare generated text instead."
                ) from None
        return scores, usage


def require_words(*answers: str | None) -> None:
    """A chat template writes a tool call in a form of its own, which a server does not show."""
    if any(split_calls(answer)[1] for answer in answers if answer):
        raise Unscorable("it scores text, and not a tool call")


def prepare_scoring(run: ServedRun) -> Evaluator:
    scoring = _Scoring(run)
    return scoring.evaluator_for_cases() if run.task.answers_vary else scoring.evaluator()


class _Scoring:
    def __init__(self, run: ServedRun) -> None:
        self._run, self._given, self._whole = run, run.options.answer, run.task.input
        self._fresh: dict[str, Target] = {}

    def evaluator(self) -> Evaluator:
        run = self._run
        if not run.offline and self._given:
            self._split(self._given)
        elif not run.offline:
            require_words(run.first_reply.text)
        version = run.choose_version(self._evidence_of)
        if version is None or not (target := self._target(version)):
            raise Unscorable(_NOT_STORED)
        if not self._given:
            run.memory.remember(self._answer_name(version), lambda: target.answer)
        run.memory.remember(self._split_name(version, target.answer), lambda: _saved(target))
        ask, parts = partial(target.score, run.model), [p for text in target.texts for p in text]
        fingerprint = self._fingerprint(version, target)
        return run.evaluator(
            ask, partial(run.ask_again, ask), version, fingerprint, target.answer, parts
        )

    def evaluator_for_cases(self) -> Evaluator:
        """Each call brings its own answer. The first case shows whether the server can score."""
        run = self._run
        leads = ("", _CLOSE_REASONING) if run.offline else (self._split(self._given or "").lead,)
        for lead in leads:
            ask = partial(_score_question, run.model, lead)
            ask_again, name = partial(run.ask_again, ask), partial(self._name_for_cases, lead)
            version = run.choose_version(partial(self._evidence_of_cases, name, ask_again))
            if version is not None:
                fingerprint = name(version)
                return run.evaluator(
                    ask, ask_again, version, fingerprint, None, takes_questions=True
                )
        raise Unscorable(_NOT_STORED)

    def _name_for_cases(self, lead: str, version: int) -> str:
        return self._name(version, "score", "cases", lead)

    def _evidence_of_cases(
        self, name: Callable[[int], str], ask_again: Callable[[Any], Reply], version: int
    ) -> Evidence:
        stored = self._run.versions.stored(name(version), of_questions=True)
        return Evidence(as_witnesses(stored, ask_again), self._run.versions.has_whole_input(stored))

    def _evidence_of(self, version: int) -> Evidence:
        run, witnesses, has_whole_input = self._run, [], False
        if not self._given and (own := run.memory.recall(self._answer_name(version))):
            fresh: list[Reply] = [] if run.offline else [run.first_reply.text]
            witnesses.append(Witness(partial(text_again, run, self._whole), [own], fresh))
        if target := self._target(version):
            stored = run.versions.stored(self._fingerprint(version, target))
            ask = partial(run.ask_again, partial(target.score, run.model))
            witnesses += as_witnesses(stored, ask)
            has_whole_input = run.versions.has_whole_input(stored)
        return Evidence(witnesses, has_whole_input)

    def _target(self, version: int) -> Target | None:
        """A version keeps the answer that it first had, though the server's may vary."""
        run = self._run
        answer = self._given or run.memory.recall(self._answer_name(version))
        if not run.offline and (self._given or not answer):
            return self._split(answer or run.first_reply.text)
        saved = answer and run.memory.recall(self._split_name(version, answer))
        if isinstance(saved, list):
            return Target([saved])
        if isinstance(saved, dict):
            return Target(**saved)
        return None if run.offline else self._split(answer)

    def _split(self, answer: str) -> Target:
        """The answer's tokens after the whole input are its parts for every coalition."""
        if answer not in self._fresh:
            lead, tokens = "", self._echo(answer)
            # Else it would be scored as the start of the reasoning.
            if text_before(answer, tokens).endswith(_OPEN_REASONING):
                lead, self._run.model.reasons = _CLOSE_REASONING, True
                tokens = self._echo(lead + answer)
            texts = [split_answer(answer, tokens)]
            if versus := self._run.options.versus:
                texts.append(split_answer(versus, self._echo(lead + versus)))
            self._fresh[answer] = Target(texts, lead)
        return self._fresh[answer]

    def _echo(self, text: str) -> Scored:
        model = self._run.model
        model.require_room(self._whole)
        try:
            tokens, usage, _ = model.run(model.echo(self._whole, text))
        except Rejected:
            if self._run.probes.can_score(model.dialect, afresh=True):
                raise
            raise Unscorable(NO_LOG_PROBABILITIES) from None
        model.count_extra(usage)
        return tokens

    def _answer_name(self, version: int) -> str:
        return self._name(version, "answer", self._whole)

    def _split_name(self, version: int, answer: str) -> str:
        versus = self._run.options.versus
        return self._name(version, "score", answer, self._whole, *([versus] if versus else []))

    def _fingerprint(self, version: int, target: Target) -> str:
        return self._name(version, "score", target.answer, _saved(target))

    def _name(self, version: int, kind: str, *facts: object) -> str:
        return self._run.memory.reply_name(version, kind, self._run.model.dialect, *facts)


async def _score_question(
    model: Model, lead: str, question: Question
) -> tuple[Reply, Counter[str]]:
    texts = [text for text in (question.answer, question.versus) if text]
    if any(split_calls(text)[1] for text in texts):
        raise ConfigError(
            "A case expects a tool call, which a server cannot score. Set mode: generate."
        )
    scores, usage = await Target([[text] for text in texts], lead).score(model, question.prompt)
    return sum(scores), usage


def _saved(target: Target) -> object:
    """The usual target is saved as the answer's parts alone."""
    is_usual = len(target.texts) == 1 and not target.lead
    return target.texts[0] if is_usual else {"texts": target.texts, "lead": target.lead}

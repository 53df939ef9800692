"""The calls for one input, from the first reply to the last check of the server."""

from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import Any

from apportion import ApportionError, Arrival, BackendError, Evaluator, Reply, Task

from ..conversation import Prompt
from .memory import Memory
from .model import CUT_OFF, RESHAPED, Generated, Model
from .options import BackendOptions
from .probes import Probes
from .requests import Dialect
from .sameness import MOST_WITNESSES
from .versions import Answered, Evidence, Versions, as_witnesses, prompt_key

type Ask = Callable[[Any], Coroutine[Any, Any, tuple[Reply, Counter[str]]]]
"""Gets the reply to one prompt or `Question`, and what that used."""

# A batch ends by waiting for its slowest call, so batches are large.
_BATCH_SIZE = 4096
_REASONING = {
    "generate": "The model reasons afresh for each coalition. Only its final answer is compared.",
    "score": "The model's reasoning is left out: the answer is scored as if given without any.",
}


class ServedRun:
    def __init__(self, options: BackendOptions, task: Task) -> None:
        self.options, self.task = options, task
        wanted = Dialect.wanted(options, chat=options.chat is not False, system=options.system)
        self.model, self.memory = Model(options, wanted, task), Memory(options, task)
        self.probes = Probes(options, self.model, self.memory, lambda: self.first_reply)
        self.versions = Versions(options, task, self.model, self.memory)
        self.offline: ApportionError | None = None
        """Why the server cannot be asked."""
        self._earliest: dict[str, Answered] = {}
        self._arrivals = 0
        self._in_hand: Arrival | None = None
        self._unsaved_notes: dict[str, str] = {}
        """Notes about replies, with the names under which later runs from the store find them."""

    @cached_property
    def first_reply(self) -> Generated:
        """The whole input goes first and alone, so a fault shows before the rest is paid for."""
        model, whole, is_own = self.model, self.task.input, self.options.answer is None
        model.require_room(whole)
        reply = model.run(model.generate(whole, is_answer=True))
        model.count_extra(reply.usage)
        if is_own and reply.refusal:
            raise BackendError(f"{reply.refusal} So the model has no answer to explain.")
        if is_own and not reply.text.strip() and not self.task.wants_text:
            raise BackendError("The model's own answer is blank. Give an answer to explain.")
        self.probes.require_whole_prompt(whole, reply.usage["prompt_tokens"])
        return reply

    def use_first_reply(self, text: str, usage: Counter[str]) -> None:
        """It was counted as set-up, and is now a payoff unless the store has one already."""
        self._in_hand = Arrival(0, text, {**usage, "prompt_tokens": 0, "setup_calls": -1})

    def choose_version(self, evidence_of: Callable[[int], Evidence]) -> int | None:
        """None only if there is no server, and the store lacks this input."""
        if self.offline:
            return self.versions.choose_offline(evidence_of)
        return self.versions.choose(evidence_of, self.probes.first_names)

    def ask_again(self, ask: Ask, prompt: Prompt) -> Reply:
        """For a check of the server, and not for a payoff."""
        self.model.require_room(prompt)
        reply, usage = self.model.run(ask(prompt))
        self.model.count_extra(usage)
        return reply

    def evaluator(
        self,
        ask: Ask,
        ask_again: Callable[[Prompt], Reply],
        version: int,
        fingerprint: str,
        answer: str | None,
        parts: Sequence[str] = (),
        *,
        takes_questions: bool = False,
    ) -> Evaluator:
        options, model = self.options, self.model
        mode = "score" if parts or takes_questions else "generate"
        model.may_adapt = False
        stored = self.versions.stored(fingerprint, of_questions=takes_questions)
        self._earliest = {prompt_key(each.prompt): each for each in stored}
        if self.versions.has_whole_input(stored):
            self._in_hand = None
        for note, kind in (CUT_OFF, "cut off"), (RESHAPED, "reshaped"):
            if self.memory.recall(name := self.memory.name(kind, fingerprint, self.task.input)):
                model.note(note)
            else:
                self._unsaved_notes[note] = name
        if options.temperature is not None and "temperature" not in model.dialect.fields:
            model.note("The server refuses temperature 0, so the model samples its replies.")
        if self.offline:
            model.note(f"Stored replies were used with no check of the model. {self.offline}")
        names = (
            self.versions.names(self.probes.first_names)[version] if self.offline else model.names
        )

        def confirm() -> None:
            if self._arrivals:
                self.versions.confirm(version, as_witnesses([*self._earliest.values()], ask_again))
            if model.reasons:
                model.note(_REASONING[mode])

        return Evaluator(
            partial(self._evaluate, ask),
            fingerprint=fingerprint,
            answer=answer,
            versus=None if takes_questions else options.versus,
            takes_questions=takes_questions,
            parts=parts,
            batch_size=_BATCH_SIZE,
            repeats=options.repeats,
            parallel=False,
            confirm=confirm,
            notes=model.notes,
            details={"mode": mode, "served_by": names},
        )

    def _evaluate(self, ask: Ask, prompts: Sequence[Prompt]) -> Iterator[Arrival]:
        if self.offline:  # New replies may be another model's.
            raise self.offline

        async def numbered(position: int) -> Arrival:
            if self._in_hand and prompts[position] == self.task.input:
                arrival, self._in_hand = self._in_hand, None
                return arrival._replace(position=position)
            return Arrival(position, *await ask(prompts[position]))

        calls, options = map(numbered, range(len(prompts))), self.options
        arrivals = self.model.dispatcher.as_completed(calls, options.concurrency, options.timeout)
        with closing(arrivals):
            for arrival in arrivals:
                self._record(prompts[arrival.position], arrival.reply)
                yield arrival

    def _record(self, prompt: Prompt, reply: Reply) -> None:
        self._arrivals += 1
        if self._arrivals <= MOST_WITNESSES:
            known = self._earliest.setdefault(prompt_key(prompt), Answered(prompt, []))
            known.replies.append(reply)
        for note in self._unsaved_notes.keys() & self.model.notes:
            self.memory.remember(self._unsaved_notes.pop(note), lambda: True)

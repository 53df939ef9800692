"""Replies that are generated text, for a scorer to compare with the answer."""

from collections import Counter
from functools import partial

from apportion import BackendError, Evaluator, Reply

from ..conversation import Prompt
from .model import Generated
from .run import ServedRun
from .versions import Answered, Evidence, as_witnesses


def prepare_generating(run: ServedRun) -> Evaluator:
    first = None if run.offline else run.first_reply
    fresh = Answered(run.task.input, [first.text]) if first else None
    keeps_refusals = run.options.refusals == "empty"

    def fingerprint(version: int) -> str:
        return run.memory.reply_name(version, "generate", run.model.dialect)

    def evidence_of(version: int) -> Evidence:
        stored = run.versions.stored(fingerprint(version))
        witnesses = as_witnesses(stored, partial(text_again, run), fresh)
        return Evidence(witnesses, run.versions.has_whole_input(stored))

    def refusals_used(generated: Generated) -> Counter[str]:
        if generated.refusal and not keeps_refusals:
            advice = "To count it as empty text, set the option refusals to empty."
            raise BackendError(f"{generated.refusal} {advice}")
        return Counter(refusals=1) if generated.refusal else Counter()

    async def ask(prompt: Prompt) -> tuple[Reply, Counter[str]]:
        generated = await run.model.generate(prompt)
        return generated.text, generated.usage + refusals_used(generated)

    if (version := run.choose_version(evidence_of)) is None:
        assert run.offline
        raise run.offline
    if first:
        run.use_first_reply(first.text, refusals_used(first))
    # The choice is no part of the fingerprint, so that making it after a refusal keeps what was
    # paid for. The store remembers it instead, for every run that may read those replies.
    key = f"refusals kept: {fingerprint(version)}"
    if keeps_refusals:
        run.task.remember(key, lambda: "yes")
    if keeps_refusals or run.memory.recall_text(key):
        run.model.note(
            "Any reply that was refused under the option refusals: empty counts as empty text."
        )
    return run.evaluator(
        ask, partial(text_again, run), version, fingerprint(version), run.options.answer
    )


def text_again(run: ServedRun, prompt: Prompt) -> Reply:
    """A refusal is empty text here, as it is among stored replies."""

    async def ask(prompt: Prompt) -> tuple[Reply, Counter[str]]:
        text, usage, _ = await run.model.generate(prompt)
        return text, usage

    return run.ask_again(ask, prompt)

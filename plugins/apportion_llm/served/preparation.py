"""Readies the backend for one input: its dialect, and the choice to score or to generate."""

from collections.abc import Callable

from attrs import evolve

from apportion import ConfigError, Evaluator, Task

from ..conversation import ends_in_reply, messages_of
from .alignment import NO_LOG_PROBABILITIES, Unscorable
from .generating import prepare_generating
from .options import BackendOptions
from .run import ServedRun
from .scoring import prepare_scoring, require_words
from .server import Unavailable


def prepare(options: BackendOptions, task: Task) -> Evaluator:
    run = ServedRun(options, task)
    _settle_dialect(run)
    if task.wants_text or options.mode == "generate":
        return _with_or_without_server(run, prepare_generating)
    has_chat = run.model.dialect.chat
    try:
        _settle_scoring_dialect(run)
        evaluator = _with_or_without_server(run, prepare_scoring)
    except Unscorable as error:
        problem = f"cannot score a given answer: {error}."
        if options.mode == "score":
            raise run.offline or run.model.server.error(problem) from None
        run.model.note(f"Payoffs compare generated text, since the server {problem}")
        run.model.dialect = evolve(run.model.dialect, chat=has_chat)
        return _with_or_without_server(run, prepare_generating)
    if run.model.dialect.chat != has_chat:
        run.model.note("The server scores plain text only, so no chat template was used.")
    return evaluator


def _with_or_without_server(run: ServedRun, step: Callable[[ServedRun], Evaluator]) -> Evaluator:
    """A run that is stored whole needs neither a server nor a key."""
    try:
        return step(run)
    except (Unavailable, ConfigError) as error:
        if run.offline:
            raise
        run.offline = error
    return step(run)


def _settle_dialect(run: ServedRun) -> None:
    run.probes.settle_dialect(run.options.chat)
    if isinstance(run.task.input, str):
        return
    if not run.model.dialect.chat:
        raise ConfigError("The server has no chat template for this model: explain text.")
    if ends_in_reply(messages := messages_of(run.task.input)):
        run.model.dialect = evolve(run.model.dialect, continues=True)
        run.probes.require_continuation(messages[-1])


def _settle_scoring_dialect(run: ServedRun) -> None:
    options, dialect, can_score = run.options, run.model.dialect, run.probes.can_score
    require_words(options.answer, options.versus)
    if can_score(dialect) or (options.mode == "score" and can_score(dialect, afresh=True)):
        return
    # A model's own answer belongs to its chat template, but a given one needs none.
    plain = evolve(dialect, chat=False)
    may_be_plain = dialect.chat and options.chat is None and isinstance(run.task.input, str)
    if not (may_be_plain and options.answer and can_score(plain)):
        raise Unscorable(NO_LOG_PROBABILITIES)
    run.model.dialect = plain

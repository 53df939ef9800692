"""The three payoffs of a local model: an answer's log-probability, a class's score, and text."""

from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from apportion import Arrival, ConfigError, Evaluator, Floats, Task

from . import answers, questions
from .drafting import offer_drafts
from .runner import Runner
from .trie import Tokens

if TYPE_CHECKING:
    from .backend import HuggingFace

# Prompts of one batch share their prefixes, so batches are as large as memory comfortably allows.
_BATCH_PROMPTS = 1024
_BATCH_TOKENS = 2**20
_LABELS_LISTED = 30


def evaluator(backend: HuggingFace, task: Task) -> Evaluator:
    run = Runner(backend, task)
    is_classifier = run.source.kind == "classifier"
    check_options(backend, task, run.source.name, is_classifier, run.source.kind == "causal")
    if task.answers_vary and not task.wants_text and not backend.all_classes:
        return _of_questions(run)
    if is_classifier:
        return _of_classes(run)
    return _of_text(run) if task.wants_text else _of_answer(run)


def check_options(
    backend: HuggingFace, task: Task, name: str, is_classifier: bool, may_think: bool
) -> None:
    if is_classifier and task.wants_text:
        raise ConfigError(f"{name} is a classifier and writes no text for a scorer.")
    if backend.all_classes and (backend.answer or backend.versus or not is_classifier):
        raise ConfigError("The option all_classes is for a classifier with no answer given.")
    if is_classifier and backend.max_new_tokens:
        raise ConfigError(f"{name} is a classifier, so it has no use for max_new_tokens.")
    if backend.class_score != "probability" and not is_classifier:
        raise ConfigError(f"The option class_score is for a classifier, not {name}.")
    if backend.reasoning == "keep" and not may_think:
        raise ConfigError(f"The option reasoning is for a thinking model, not {name}.")


def _of_answer(run: Runner) -> Evaluator:
    given, own = answers.settle_reasoning(run)
    versus = run.backend.versus and answers.final_part(run, run.backend.versus)
    first = (own or answers.own_answer(run)) if given is None else answers.given_answer(run, given)
    both = [first] if versus is None else [first, answers.given_answer(run, versus)]
    if both[1:] == [first]:
        raise ConfigError(f"versus is the answer itself, {versus!r}. Give another.")
    opening = answers.decoder_opening(run)
    scored = [opening + answer for answer in both]
    run.check_fits(len(run.whole), max(map(len, scored)))
    # The opening is read and not scored, and versus counts against.
    signs = np.concatenate(
        [
            np.repeat([0, sign], [len(opening), len(a)])
            for a, sign in zip(both, (1, -1), strict=False)
        ]
    )

    def payoff(scores: Floats) -> Floats:
        return np.asarray((scores * signs)[..., signs != 0])

    return _evaluator(
        run,
        lambda inputs: _scores(run, inputs, scored, payoff),
        ["log-probability", *scored, *["after an opening"] * bool(opening)],
        **answer_fields([run.prompts.pieces(answer, run.whole) for answer in both]),
        **offer_drafts(run, scored, payoff),
    )


def answer_fields(pieces: list[list[str]]) -> dict[str, Any]:
    """For an `Evaluator`, from the text of each token of the answer, and of any versus."""
    texts = dict(zip(("answer", "versus"), map("".join, pieces), strict=False))
    return texts | {"parts": [piece for each in pieces for piece in each]}


def _of_questions(run: Runner) -> Evaluator:
    def payoff_of(label: str, versus: str | None) -> Callable[[Floats], Any]:
        backend = evolve(run.backend, answer=label, versus=versus)
        return class_payoff(backend, run.source.config, lambda: _predicted(run))[0]

    if run.source.kind == "classifier":
        return _evaluator(run, *questions.score_labels(run, payoff_of), takes_questions=True)
    return _evaluator(run, *questions.score_answers(run), takes_questions=True)


def _of_text(run: Runner) -> Evaluator:
    if thinks := answers.thinks_first(run) and run.backend.reasoning == "omit":
        given = run.backend.answer and answers.final_part(run, run.backend.answer)
        run.lead_with("")
        run.note("The model reasoned anew for each coalition, and its final answer was scored.")
    else:
        given, _ = answers.settle_reasoning(run)
    limit = run.limit(thinks)
    run.check_fits(len(run.whole), limit)

    def evaluate(inputs: Sequence[Any]) -> Iterator[Arrival]:
        prompts = run.encode(inputs, 1)
        for position, tokens in run.write(prompts, limit):
            usage = {"prompt_tokens": len(prompts[position]), "completion_tokens": len(tokens)}
            if len(tokens) >= limit:
                run.note(f"Some replies were cut at {limit:,} tokens; see max_new_tokens.")
            final = answers.split_reply(run, tokens)[1]
            yield Arrival(position, run.prompts.decode(final, special=False), usage)

    versus = run.backend.versus
    kind = ["text", limit, *["until a loop"] * run.stops_at_loop]
    return _evaluator(
        run,
        evaluate,
        [*kind, *["final answer"] * thinks],
        answer=given and answers.as_written(run, given, run.task.input),
        versus=versus and answers.as_written(run, versus, run.task.input),
    )


def _of_classes(run: Runner) -> Evaluator:
    payoff, key, declared = class_payoff(run.backend, run.source.config, lambda: _predicted(run))
    return _evaluator(run, lambda inputs: _scores(run, inputs, [], payoff), key, **declared)


def class_payoff(
    backend: HuggingFace, config: Any, predicted: Callable[[], int]
) -> tuple[Callable[[Floats], Any], list[Any], dict[str, Any]]:
    """From logits to a reply; its name in the store; and what it means, for an `Evaluator`."""
    labels = [config.id2label[index] for index in range(config.num_labels)]
    score, signs = backend.class_score, np.array(1)
    chosen: int | slice | list[int] = slice(None)
    declared: dict[str, Any] = {"outputs": labels}
    if not backend.all_classes:
        given = backend.answer
        chosen = predicted() if given is None else _class(given, labels)
        declared = {"answer": labels[chosen]}
        if backend.versus is not None:
            if (other := _class(backend.versus, labels)) == chosen:
                raise ConfigError(f"versus is the answer itself, {labels[other]!r}. Give another.")
            declared |= {"versus": labels[other], "parts": [labels[chosen], labels[other]]}
            score = "log_probability" if score == "probability" else score
            chosen, signs = [chosen, other], np.array([1, -1])

    def payoff(logits: Floats) -> Any:
        return signs * _class_scores(logits.astype(float), score, config.problem_type)[chosen]

    return payoff, ["class", score, str(chosen)], declared


def _predicted(run: Runner) -> int:
    return int(run.remember(["label"], lambda: int(next(run.score([run.whole]))[1].argmax())))


def _class(given: str, labels: list[str]) -> int:
    # ImageNet's labels list synonyms, as in "tabby, tabby cat".
    folded = [label.casefold() for label in labels]
    for names in ([[n] for n in labels], [[n] for n in folded], [n.split(", ") for n in folded]):
        if found := [at for at, own in enumerate(names) if {given, given.casefold()} & {*own}]:
            return found[0]
    if len(labels) > _LABELS_LISTED:
        labels = [*get_close_matches(given, labels, cutoff=0), f"and {len(labels) - 3:,} more"]
    raise ConfigError(f"{given!r} is not one of the model's labels: {', '.join(labels)}.")


def _class_scores(logits: Floats, score: str, problem: str | None) -> Floats:
    if score == "logit" or problem == "regression" or (len(logits) == 1 and problem is None):
        return logits
    if problem == "multi_label_classification":
        logs = -np.logaddexp(0, -logits)
    else:
        logs = logits - np.logaddexp.reduce(logits)
    return np.asarray(np.exp(logs) if score == "probability" else logs)


def _scores(
    run: Runner, inputs: Sequence[Any], scored: list[Tokens], payoff: Callable[[Floats], Any]
) -> Iterator[Arrival]:
    prompts = run.encode(inputs, max(map(len, scored), default=0))
    for position, scores in run.score(prompts, *scored):
        yield Arrival(position, payoff(scores), {"prompt_tokens": len(prompts[position])})


def _evaluator(
    run: Runner, evaluate: Callable[[Any], Iterator[Arrival]], payoff: list[Any], **declared: Any
) -> Evaluator:
    return Evaluator(
        evaluate,
        fingerprint=run.fingerprint(payoff),
        batch_size=max(1, min(_BATCH_PROMPTS, _BATCH_TOKENS // len(run.whole))),
        # torch uses every core already, and each worker would load its own weights.
        parallel=False,
        details=run.details,
        notes=run.notes,
        **declared,
    )

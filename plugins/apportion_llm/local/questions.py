"""Payoffs where each call has an answer of its own, as the cases of an audit do."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from apportion import Arrival, ConfigError, Floats, Question

from . import answers
from .runner import Runner
from .trie import Answers, Tokens

type Evaluate = Callable[[Sequence[Question]], Iterator[Arrival]]


def score_answers(run: Runner) -> tuple[Evaluate, list[Any]]:
    """The evaluating function, and its name in the store."""
    if run.backend.reasoning == "keep":
        raise ConfigError("reasoning cannot be keep with cases, since each would need its own.")
    first, _ = answers.settle_reasoning(run)
    opening = answers.decoder_opening(run)
    # The first case shows whether a space is missing between these prompts and their answers.
    adds_space = first is not None and answers.is_new_word(run, first)

    def tokens(text: str, prompt: Any) -> Tokens:
        text = answers.as_written(run, answers.final_part(run, text), prompt)
        space = " " if adds_space and answers.runs_on(run, text, prompt) else ""
        return opening + answers.encoded(run, space + text, prompt)

    def evaluate(questions: Sequence[Question]) -> Iterator[Arrival]:
        scored: list[Answers] = [
            tuple(tokens(text, prompt) for text in texts if text is not None)
            for prompt, *texts in questions
        ]
        prompts = run.encode([question.prompt for question in questions], 0)
        for prompt, own in zip(prompts, scored, strict=True):
            run.check_fits(len(prompt), max(map(len, own)))
        for position, scores in run.score_each(prompts, scored):
            answer, versus = np.split(scores.astype(float), [len(scored[position][0])])
            payoff = answer[len(opening) :].sum() - versus[len(opening) :].sum()
            yield Arrival(position, payoff, {"prompt_tokens": len(prompts[position])})

    return evaluate, ["questions", opening, adds_space]


def score_labels(
    run: Runner, payoff_of: Callable[[str, str | None], Callable[[Floats], Any]]
) -> tuple[Evaluate, list[Any]]:
    """`payoff_of(label, versus)` turns logits into a payoff, or into two that add up to it."""

    def evaluate(questions: Sequence[Question]) -> Iterator[Arrival]:
        payoffs = [payoff_of(question.answer, question.versus) for question in questions]
        prompts = run.encode([question.prompt for question in questions], 0)
        for position, logits in run.score(prompts):
            usage = {"prompt_tokens": len(prompts[position])}
            yield Arrival(position, float(np.sum(payoffs[position](logits))), usage)

    return evaluate, ["labels", run.backend.class_score]

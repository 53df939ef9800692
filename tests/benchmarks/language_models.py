"""The prefix tree beside padded batches and captum, and the time to a given error beside shapiq.

It downloads SmolLM2-135M-Instruct. The parts needle, calls, long and loaded need apportion[hf]
alone, and accuracy also captum, shapiq and xgboost.

    python tests/benchmarks/language_models.py [--only PART] [--cpu-time]
"""

import argparse
import resource
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from attrs import evolve
from transformers import AutoModelForCausalLM, AutoTokenizer

import apportion
import apportion_bench

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TARGET_ERROR = 0.01
BATCH_TOKENS = 1024
WORDS = "Which river flows through the city of Paris, the capital of modern France?"
FACTS = [
    "The mill was built in 1790.",
    "It stands beside a shallow river.",
    "A fire took its roof in 1841.",
    "The wheel is made of oak.",
    "Flour was sold in three towns.",
    "The last miller retired in 1958.",
    "Swifts nest under the eaves.",
    "It became a museum in 1983.",
    "A flood reached the first floor.",
    "The stones came from Derbyshire.",
    "Visitors can climb to the loft.",
    "It is closed on Mondays.",
]
QUESTION = "When did the mill become a museum?"
FILLER = [
    "The baker, A farmer, The nurse, A sailor, The mayor, A weaver, The vicar, A student",
    "painted, sold, mended, borrowed, counted, found, ordered, carried",
    "two, three, five, seven, nine, twelve",
    "old, blue, heavy, narrow, wooden, broken",
    "gates, chairs, boats, lamps, ladders, baskets, clocks",
    "near the mill, in the square, by the river, at the school, behind the inn",
    "last spring, on Monday, before dawn, in June, that winter",
]
clock = time.perf_counter


def timed(function):
    start = clock()
    value = function()
    return clock() - start, value


class Workload:
    """One input and answer, and each way to score its coalitions from masks."""

    def __init__(self, text, partitioner, answer):
        self.backend = apportion.build("backend", {"model": MODEL, "answer": answer})
        source = self.backend.source()
        self.model, self.tokenizer = source.model, source.tokenizer
        self.scoring, self.wording = source.scoring(True, 2**28), self.backend.prompts(source)
        self.partition = apportion.build("partitioner", partitioner).partition(text, self.backend)
        self.n, self.text = len(self.partition.players), text
        self.answer = self.wording.encode_answer(answer, text)

    def coalitions(self, count):
        """Complementary pairs, spread evenly over the sizes."""
        sizes = np.linspace(1, self.n // 2, count // 2).round()
        half = apportion.coalitions_of_size(np.random.default_rng(0), self.n, sizes)
        return np.concatenate([half, ~half])

    def prompts(self, masks):
        return self.wording.encode([self.partition.render(mask) for mask in masks])

    def check_tree(self):
        """Get the check against plain passes done, and forget the prefixes that it computed."""
        self.tree(np.ones((1, self.n), bool))
        self.scoring.method.trie.clear()

    def tree(self, masks):
        scores = dict(self.scoring(self.prompts(masks), self.answer))
        return np.array([scores[row].sum() for row in range(len(masks))])

    @torch.inference_mode()
    def padded(self, masks):
        """Length-sorted batches, with logits for the answer alone."""
        rows = [list(prompt + self.answer) for prompt in self.prompts(masks)]
        order, payoffs = (
            sorted(range(len(rows)), key=lambda row: -len(rows[row])),
            np.zeros(len(rows)),
        )
        while order:
            size = max(1, BATCH_TOKENS // len(rows[order[0]]))
            members, order = order[:size], order[size:]
            batch = {"input_ids": [rows[row] for row in members]}
            batch = self.tokenizer.pad(batch, padding_side="left", return_tensors="pt")
            positions = (batch["attention_mask"].cumsum(1) - 1).clamp(min=0)
            kept = len(self.answer) + 1
            output = self.model(
                **batch, position_ids=positions, logits_to_keep=kept, use_cache=False
            )
            scores = output.logits[:, :-1].log_softmax(-1)[:, range(kept - 1), list(self.answer)]
            payoffs[members] = scores.sum(1).numpy()
        return payoffs

    def captum_seconds_per_call(self, calls):
        from captum.attr import LLMAttribution, ShapleyValueSampling, TextTemplateInput

        def template(*kept):
            return self.wording.text(self.partition.render(np.array(kept) != ""))

        made = []
        explainer = LLMAttribution(ShapleyValueSampling(self.model), self.tokenizer)
        attribute = partial(
            explainer.attribute,
            TextTemplateInput(template, list(self.partition.players)),
            target=torch.tensor(self.answer),
            forward_in_tokens=False,
            n_samples=max(1, calls // self.n),
        )
        with self.model.get_input_embeddings().register_forward_hook(lambda *_: made.append(1)):
            return timed(attribute)[0] / len(made)


def race(name, workload, count, with_captum=True):
    masks = workload.coalitions(count)
    ours = padded = np.inf
    # The better of two for each, since whichever runs first also pays for fresh memory.
    for _ in range(2):
        workload.check_tree()
        tree_seconds, payoffs = timed(lambda: workload.tree(masks))
        padded_seconds, expected = timed(lambda: workload.padded(masks))
        ours, padded = min(ours, tree_seconds), min(padded, padded_seconds)
    captum = ""
    if with_captum and find_spec("captum"):
        captum = f"{workload.captum_seconds_per_call(count) * count / ours:.2f}"
    print(
        f"| {name}, {count} coalitions | {1000 * ours / count:.0f} | {padded / ours:.2f} "
        f"| {captum} | {np.abs(payoffs - expected).max():.0e} |"
    )


def race_header():
    print("\n| workload | ms a call | x padded batches | x captum | largest difference |")
    print("|---|---|---|---|---|")


def context(sentences):
    text = f"{' '.join(sentences)}\n\n{QUESTION}"
    return Workload(text, {"kind": "sentences", "pin": QUESTION}, "In 1983")


def calls():
    race_header()
    race("chat prompt, 13 words", Workload(WORDS, "words", "The Seine"), 96)
    race("context of 12 sentences", context(FACTS), 64)


def long():
    race_header()
    workload = context(
        f"Entry {number} in the parish record says this: {FACTS[number % 12]}"
        for number in range(100)
    )
    tokens = workload.backend.count_tokens([workload.text])[0]
    race(f"context of 100 sentences, {tokens:,} tokens", workload, 6, with_captum=False)


def needle():
    """One source among 500 sentences, under defaults. It runs first, for its peak memory."""
    rng, source = np.random.default_rng(0), 317
    words = [line.split(", ") for line in FILLER]
    sentences = [" ".join(map(rng.choice, words)) + "." for _ in range(500)]
    sentences[source] = "The password of the harbour office is Juniper."
    question, answer = "What is the password of the harbour office?", "The password is Juniper."
    text = f"{' '.join(sentences)}\n\n{question}"
    partitioner = {"kind": "sentences", "pin": question}
    workload = Workload(text, partitioner, answer)
    explanation = {"partitioner": partitioner, "store": False}
    job = apportion.Job(text, {"backend": workload.backend, "explanation": explanation})
    in_backend = []

    def clocked(function, inputs):
        seconds, replies = timed(lambda: list(function(inputs)))
        in_backend.append(seconds)
        return replies

    preparing, evaluator = timed(lambda: job.evaluator)
    evaluate, draft = (partial(clocked, f) for f in (evaluator.evaluate, evaluator.draft))
    job.evaluator = evolve(evaluator, evaluate=evaluate, draft=draft)
    solving, result = timed(job.solve)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    seconds, grand = preparing + solving, np.ones((1, workload.n), bool)
    plain, _ = timed(lambda: workload.padded(grand))
    print(
        "\n| sentences | tokens | found | calls | drafts | seconds | plain passes' worth "
        "| the estimator's share | peak GB |\n" + "|---" * 9 + "|"
    )
    print(
        f"| {workload.n} | {len(workload.prompts(grand)[0]):,} "
        f"| {result.values.argmax() == source} | {result.metrics.evaluated} "
        f"| {result.metrics.drafts} | {seconds:.0f} | {seconds / plain:.1f} "
        f"| {(solving - sum(in_backend)) / seconds:.0%} | {peak:.1f} |"
    )


def loaded():
    """A model that the user loaded beside one loaded by name, on inputs that neither has seen."""
    given = {"model": AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")}
    print("\n| model | seconds for 64 coalitions of 12 sentences |\n|---|---|")
    for name, backend in (("by name", {"model": MODEL}), ("loaded", given)):
        backend |= {"tokenizer": AutoTokenizer.from_pretrained(MODEL), "answer": "In 1983"}
        partitioner = {"kind": "sentences", "pin": QUESTION}
        explanation = {"partitioner": partitioner, "budget": 64, "store": False}
        config = {"backend": backend, "explanation": explanation}
        texts = (f"{' '.join(np.roll(FACTS, at))}\n\n{QUESTION}" for at in (0, 4, 8))
        seconds = min(timed(partial(apportion.explain, text, config))[0] for text in texts)
        print(f"| {name} | {seconds:.2f} |")


def by_apportion(payoff, n, budget, seed):
    return apportion.attribute(payoff, n, vectorized=True, budget=budget, seed=seed).values


def by_shapiq(name, options, payoff, n, budget, seed):
    import shapiq

    estimator = getattr(shapiq.approximator, name)(n=n, random_state=seed, **options)
    values = estimator.approximate(budget, lambda masks: payoff(np.atleast_2d(masks)))
    return np.array([values[(player,)] for player in range(n)])


def by_captum(payoff, n, budget, seed):
    from captum.attr import ShapleyValueSampling

    torch.manual_seed(seed)
    sampler = ShapleyValueSampling(lambda masks: torch.as_tensor(payoff(masks.numpy() > 0)))
    values = sampler.attribute(torch.ones(1, n), n_samples=budget // n, perturbations_per_eval=n)
    return values[0].numpy()


def budget_needed(estimate, game, seeds=10):
    """The first budget, in steps of 10%, whose mean error on the stored table meets the target."""
    exact = game.exact().values[:, 0]
    for budget in (2 * round(24 * 1.1**step) for step in range(50)):
        errors = [
            ((estimate(game, game.n, budget, seed) - exact) ** 2).sum() for seed in range(seeds)
        ]
        if np.mean(errors) <= TARGET_ERROR * (exact**2).sum():
            return budget
    raise SystemExit("An estimator did not converge.")


def accuracy():
    """Budgets come from this prompt's stored table. Times come from the model itself."""
    game = apportion_bench.load_game("chat_words")
    workload = Workload(" ".join(game.players), "words", "The Seine")
    workload.padded(workload.coalitions(2))
    budget = budget_needed(by_apportion, game)
    # Another size of cache starts afresh, so that the check against plain passes is timed too.
    backend = {"model": MODEL, "answer": "The Seine", "cache_megabytes": 255}
    config = {"backend": backend, "explanation": {"budget": budget, "store": False}}
    ours, result = timed(lambda: apportion.explain(workload.text, config))
    ends = game(np.array([[False] * game.n, [True] * game.n]))
    if not np.allclose([result.base_value, result.grand_value], ends, atol=1e-3):
        raise SystemExit(f"The stored table is of another game: {ends}, {result.grand_value}.")
    rows = {"apportion": (budget, ours)}

    paired = {"pairing_trick": True}
    peers = {
        "KernelSHAP": paired,
        "LeverageSHAP": {},
        "OddSHAP": {},
        "RegressionMSR": {"index": "SV"},
    }
    estimators = {name: partial(by_shapiq, name, options) for name, options in peers.items()}
    budgets = {name: budget_needed(estimate, game) for name, estimate in estimators.items()}
    best = min(budgets, key=budgets.get)
    seconds, _ = timed(lambda: estimators[best](workload.padded, game.n, budgets[best], 0))
    rows[f"shapiq {best}, padded batches"] = budgets[best], seconds

    budget = budget_needed(by_captum, game)
    rows["captum, scaled from 5 permutations"] = (
        budget,
        budget * workload.captum_seconds_per_call(5 * game.n),
    )

    print(f"\n| to a relative squared error of {TARGET_ERROR} | calls | seconds | x apportion |")
    print("|---|---|---|---|")
    for name, (count, seconds) in rows.items():
        print(f"| {name} | {count} | {seconds:.1f} | {seconds / ours:.1f} |")
    print(f"\nCalls that shapiq needs: {budgets}")


if __name__ == "__main__":
    parts = {"needle": needle, "calls": calls, "long": long, "loaded": loaded, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--cpu-time", action="store_true", help="for one thread of a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else clock
    warnings.filterwarnings("ignore", module="shapiq")
    for part in [parts[arguments.only]] if arguments.only else parts.values():
        part()

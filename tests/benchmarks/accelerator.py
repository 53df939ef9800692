"""The prefix tree on a GPU: checked against plain passes, and timed beside padded batches.

The models have the architectures and sizes of published ones, and random weights, so nothing is
downloaded. The largest needs 40 GB.

    python tests/benchmarks/accelerator.py [--models NAME ...] [--dtypes bfloat16 ...]
"""

import argparse
import time
from functools import partial

import numpy as np
import torch
import transformers

from apportion_llm.local.drafts import Drafts
from apportion_llm.local.generation import Ending, generate, generate_on_tree
from apportion_llm.local.scoring import Scoring

SIZES = (
    "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads "
    "head_dim vocab_size"
)
MODELS = {
    "SmolLM2-135M": ("llama", (576, 1536, 30, 9, 3, 64, 49152), {}),
    "Gemma-3-1B": ("gemma3_text", (1152, 6912, 26, 4, 1, 256, 262144), {"sliding_window": 512}),
    "Qwen3-8B": ("qwen3", (4096, 12288, 36, 32, 8, 128, 151936), {}),
}
# Players, tokens in each, coalitions, and tokens in the answer.
WORKLOADS = {
    "13 words": (13, 1, 96, 3),
    "12 sentences": (12, 9, 64, 6),
    "144 sentences": (144, 13, 32, 50),
    "500 sentences": (500, 13, 8, 50),
}
HEAD, TAIL = 24, 12
ROUNDS = 3
DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def build(name):
    architecture, sizes, options = MODELS[name]
    options = options | dict(zip(SIZES.split(), sizes, strict=True))
    config = transformers.AutoConfig.for_model(
        architecture, max_position_embeddings=8192, **options
    )
    torch.manual_seed(0)
    with DEVICE:
        return transformers.AutoModelForCausalLM.from_config(config).eval()


def workload(players, size, count, answer_length, seed=0):
    """The last coalition is the grand one."""
    rng = np.random.default_rng(seed)
    owners = np.concatenate([[-1] * HEAD, np.arange(players).repeat(size), [-1] * TAIL])
    tokens = rng.integers(5, 30000, len(owners))
    masks = rng.random((count, players)) < np.linspace(0, 1, count)[:, None]
    prompts = [tuple(tokens[np.append(mask, True)[owners]].tolist()) for mask in masks]
    return masks, owners, prompts, tuple(rng.integers(5, 30000, answer_length).tolist())


def timed(function):
    """Each result is copied to the host, so the device has finished."""
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def scores(method, prompts, answer):
    found = dict(method(prompts, [(answer,)] * len(prompts)))
    return np.array([found[position] for position in range(len(prompts))])


def race(model, sizes):
    """Each round has new coalitions, as a run has: some kernels are compiled for each shape."""
    scoring, rounds = Scoring(model, "causal", True, 2**28), []
    for seed in range(ROUNDS):
        masks, owners, prompts, answer = workload(*sizes, seed)
        tree = scoring.choose(prompts[-1], len(answer))
        if scoring.refusal:
            raise SystemExit(scoring.refusal)
        tree.trie.clear()
        tree.trie.pin(prompts[-1])
        ours, by_tree = timed(partial(scores, tree, prompts, answer))
        padded, by_padding = timed(partial(scores, scoring._padded, prompts, answer))
        drafting, drafted = timed(partial(Drafts(tree, prompts[-1], owners), masks, answer))
        rounds.append((1000 * ours / len(prompts), padded / ours, drafting / ours))
    some = slice(None, None, -(len(prompts) // 4))
    expected = scores(scoring._plain, prompts[some], answer)
    misses = by_tree[some] - expected, by_padding[some] - expected, drafted[-1] - expected[0]
    cells = [f"{median:.2f}" for median in np.median(rounds, 0)]
    return " | ".join(cells + [f"{np.abs(miss).max():.0e}" for miss in misses])


@torch.no_grad()
def generation_miss(model):
    """How far the least likely written token is below a plain pass's first choice."""
    prompts, ending = workload(12, 9, 4, 0)[2], Ending(8, None)
    tree = Scoring(model, "causal", True, 2**28).choose(prompts[-1], ending.limit)
    written = [
        *generate(model, prompts, ending),
        (-1, generate_on_tree(tree, prompts[-1], ending)),
    ]
    misses = []
    for position, tokens in written:
        ids = torch.tensor([prompts[position] + tokens], device=DEVICE)
        logits = model(ids).logits[0, -len(tokens) - 1 : -1].float()
        misses.append((logits.amax(1) - logits[range(len(tokens)), tokens]).max().item())
    return max(misses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    arguments = parser.parse_args()
    print(
        "| model | dtype | workload | ms a call | x padded batches | a draft's share of a call "
        "| largest miss: tree | padded | draft of the whole |\n" + "|---" * 9 + "|"
    )
    for name in arguments.models:
        model = build(name)
        for dtype in arguments.dtypes:
            # Rotary frequencies are buffers, and stay in float32 as in a loaded model.
            for weight in model.parameters():
                weight.data = weight.data.to(getattr(torch, dtype))
            for title in arguments.workloads:
                row = race(model, WORKLOADS[title])
                print(f"| {name} | {dtype} | {title} | {row} |", flush=True)
            print(f"| {name} | {dtype} | generation misses by {generation_miss(model):.0e} |")

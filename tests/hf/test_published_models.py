"""Real checkpoints, which are downloaded on first use."""

from pathlib import Path

import numpy as np
import pytest
import transformers

import apportion
from hf import tiny_models

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])
def test_the_prefix_tree_equals_plain_passes(model):
    backend = apportion.build("backend", {"model": model})
    text = "Which river flows through the city of Paris, the capital of modern France?"
    partition = apportion.build("partitioner", "words").partition(text, backend)
    masks = np.random.default_rng(0).random((12, 13)) < np.linspace(0, 1, 12)[:, None]
    source = backend.source()
    scoring, wording = source.scoring(True, 2**28), backend.prompts(source)
    prompts = wording.encode([partition.render(mask) for mask in masks])
    answer = wording.encode_answer(" The Seine", text)
    scores = dict(scoring(prompts, answer))
    assert scoring.method.name == "prefix tree"
    for position, prompt in enumerate(prompts):
        expected = tiny_models.plain_pass(source.model, prompt, answer)
        assert np.abs(scores[position] - expected).sum() < 1e-3


def test_a_trained_models_rounding_in_bfloat16_passes_the_check():
    options = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "bfloat16"}
    backend = apportion.build("backend", options)
    source = backend.source()
    text = "The mill was built in 1790. It stands beside a shallow river. When was it built?"
    [prompt] = backend.prompts(source).encode([text])
    assert source.scoring(True, 2**24).choose(prompt, 5).name == "prefix tree"


def test_the_demo_finds_the_source_of_each_sentence():
    config = apportion.Config.load(EXAMPLES / "demo.yaml")
    settings = {"partitioner": config.explanation.partitioner, "budget": 16}
    text = apportion.read_text(EXAMPLES / "demo.txt").rstrip("\n")  # as the command line does
    result = apportion.explain(text, {"backend": config.backend, "explanation": settings})
    assert result.answer.count(".") > 1
    assert result.metrics.drafts > 0
    for fact in ("1864", "Ada Thorne"):
        assert fact in result.players[result.for_span(fact).values.argmax()]


def test_a_cross_encoder_gives_a_pair_its_own_logit():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    pair = {"text": "Who wrote Emma?", "text_pair": "Jane Austen wrote Emma."}
    result = apportion.explain(pair, {"backend": {"model": name}, "explanation": {"budget": 16}})
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    batch = transformers.AutoTokenizer.from_pretrained(name)(**pair, return_tensors="pt")
    assert result.grand_value == pytest.approx(model(**batch).logits.item(), abs=1e-4)

"""Drafts from cached keys, and which tokens are whose."""

import numpy as np
import pytest
import torch

import apportion
from apportion_llm.local.drafts import Drafts
from apportion_llm.local.ownership import token_owners
from apportion_llm.local.scoring import Scoring
from hf import tiny_models
from hf.saved import TEMPLATE, Saved

ONE_LAYER = {"num_hidden_layers": 1}
SENTENCES = [f"The fox {number} jumps over the lazy dog." for number in (1, 2, 2, 3, 4, 5)]


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("llama", {}),
        ("cohere", {}),
        ("gpt_neox", {}),
        ("mistral", {"head_dim": 8, "sliding_window": 8}),
        ("smollm3", {"no_rope_layers": [0]}),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_with_one_layer_a_draft_is_the_real_payoff(architecture, options, dtype):
    """First-layer keys have read no other token, so only their positions could be wrong."""
    model = tiny_models.placed(architecture, **ONE_LAYER | options).to(dtype)
    rng = np.random.default_rng(0)
    owners = np.array([-1] * 3 + np.arange(8).repeat(5).tolist() + [-1] * 4)
    tokens, masks = rng.integers(2, 99, len(owners)), rng.random((6, 8)) < 0.4
    whole, answers = tuple(tokens.tolist()), [(5, 6, 7), (8,)]
    tree = Scoring(model, "causal", True, 0).choose(whole, 3)
    for mask, found in zip(masks, Drafts(tree, whole, owners)(masks, *answers), strict=True):
        prompt = tokens[np.append(mask, True)[owners]].tolist()
        expected = [tiny_models.plain_pass(model, prompt, answer) for answer in answers]
        # Drafts may multiply in bfloat16.
        assert found == pytest.approx(np.concatenate(expected), abs=0.06)


def prepared(saved, source, partitioner, **options):
    config = saved.config({"partitioner": partitioner}, answer=" dog", **options)
    job = apportion.Job(source, config)
    backend = apportion.build("backend", config["backend"])
    return backend, job.partition, job.partition.render, job.evaluator


@pytest.fixture
def saved(tmp_path):
    model = tiny_models.placed("llama", **ONE_LAYER, max_position_embeddings=512)
    return Saved(tmp_path, model, adds_bos=True, chat_template=TEMPLATE)


ROLES = ["user", "assistant"] * 3
CHAT = [{"role": role, "content": text} for role, text in zip(ROLES, SENTENCES, strict=True)]


@pytest.mark.parametrize(
    ("source", "partitioner"),
    [
        (" ".join(SENTENCES), "sentences"),
        (" ".join(SENTENCES), "words"),
        ("\n\n".join(SENTENCES), "paragraphs"),
        (" and ".join(f"{{{{{text}}}}}" for text in SENTENCES), "spans"),
        ({"question": "Who?", "documents": SENTENCES}, "documents"),
        (CHAT[:-1], "messages"),
    ],
)
def test_a_players_characters_are_those_that_leave_with_it(saved, source, partitioner):
    backend, partition, render, _ = prepared(saved, source, partitioner)
    prompts, n = backend.prompts(backend.source()), len(partition.players)
    whole = prompts.text(render(np.ones(n, bool)))
    characters = [(at, at + 1) for at in range(len(whole))]
    owners = token_owners(partition, lambda mask: prompts.text(render(mask)), characters)
    for mask in np.random.default_rng(0).random((20, n)) < 0.7:
        kept = "".join(np.array(list(whole))[np.append(mask, True)[owners]])
        # Neighbours share the white space between them, so some of it may be left.
        assert "".join(kept.split()) == "".join(prompts.text(render(mask)).split())


def test_the_owners_of_many_words_take_two_renderings(saved):
    words = ["user", *(" ".join(SENTENCES).split() * 50)]
    backend = apportion.build("backend", saved.config()["backend"])
    partition = apportion.build("partitioner", "words").partition(" ".join(words), backend)
    prompts, texts = backend.prompts(backend.source()), []

    def text_of(mask):
        texts.append(prompts.text(partition.render(mask)))
        return texts[-1]

    whole = prompts.text(" ".join(words))
    owners = token_owners(partition, text_of, [(at, at + 1) for at in range(len(whole))])
    characters = np.array(list(whole))
    assert ["".join(characters[owners == player]) for player in range(len(words))] == words
    assert owners[len("<s>user:")] == 0
    assert len(texts) == 2


def test_drafts_come_like_replies_and_cost_no_second_pass_over_the_prompt(saved, monkeypatch):
    source = {"question": "Who?", "documents": SENTENCES * 3}
    _, partition, render, evaluator = prepared(saved, source, "documents", versus=" fox")
    masks = np.random.default_rng(0).random((5, len(partition.players))) < 0.5
    masks[0], masks[:, -1] = True, True
    replies = sorted(evaluator.evaluate([render(mask) for mask in masks]), key=lambda a: a.position)
    lengths, forward = [], type(saved.model).forward

    def counted(self, input_ids, **options):
        lengths.append(input_ids.shape[1])
        return forward(self, input_ids, **options)

    monkeypatch.setattr(type(saved.model), "forward", counted)
    assert evaluator.draft(masks) == pytest.approx(np.array([a.reply for a in replies]), abs=0.06)
    real = sum(arrival.usage["prompt_tokens"] for arrival in replies)
    assert sum(lengths) / real == pytest.approx(evaluator.draft_cost, rel=0.5)


def test_no_draft_is_offered_where_it_would_save_little_or_cannot_run(saved, tmp_path):
    assert prepared(saved, "the fox", "words")[-1].draft is None
    other = Saved(tmp_path / "bloom", tiny_models.placed("bloom"))
    assert prepared(other, " ".join(SENTENCES), "sentences")[-1].draft is None

"""Every fast way of scoring against plain forward passes."""

import numpy as np
import pytest
import torch

from apportion_llm.local import attention, kernels, products, traits
from apportion_llm.local.generation import Ending, generate, generate_on_tree
from apportion_llm.local.scoring import Scoring
from apportion_llm.local.trie import Trie
from hf import tiny_models

TREE, PADDED, PLAIN = "prefix tree", "padded batches", "plain passes"
ANSWER = (5, 6, 7)
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
    "original_max_position_embeddings": 16,
}
LOCAL = {"head_dim": 8, "sliding_window": 8}
ARCHITECTURES = [
    ("llama", {}, TREE),
    ("gpt2", {}, TREE),
    ("gpt_neox", {}, TREE),
    ("opt", {"ffn_dim": 32, "word_embed_proj_dim": 32}, TREE),
    ("mixtral", {}, TREE),
    ("mistral", LOCAL, TREE),
    ("gemma3_text", LOCAL | {"layer_types": ["sliding_attention", "full_attention"]}, TREE),
    ("granite", {"logits_scaling": 4.0}, TREE),
    ("cohere", {"logit_scale": 3.0}, TREE),
    ("gemma2", LOCAL | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 2.0}, PADDED),
    ("gpt_oss", LOCAL | {"num_local_experts": 4}, PADDED),
    (
        "llama4_text",
        {"head_dim": 8, "attention_chunk_size": 8, "intermediate_size_mlp": 32},
        PADDED,
    ),
    ("gpt_neo", {"attention_types": [[["global", "local"], 1]], "window_size": 8}, PADDED),
    ("bloom", {}, PADDED),
    ("falcon", {"alibi": True}, PADDED),
    ("mamba", {}, PADDED),
    ("rwkv", {}, PADDED),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}, PADDED),
    ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 16}, PLAIN),
]


def coalitions(count, length=30, seed=0):
    rng = np.random.default_rng(seed)
    whole = np.random.default_rng(0).integers(2, 99, length)
    return [(0, *whole[rng.random(length) < share].tolist()) for share in np.linspace(0, 1, count)]


def set_sizes(monkeypatch, pass_tokens, block):
    monkeypatch.setattr(traits, "pass_tokens", lambda model: pass_tokens)
    for name in ("_CPU_BLOCK", "_GPU_BLOCK"):
        monkeypatch.setattr(attention, name, block)


def use_onednn(monkeypatch, wanted):
    """Whichever this processor would prefer."""
    if wanted and not products.has_onednn():
        pytest.skip("this build of torch has no oneDNN")
    for module in (kernels, products):
        monkeypatch.setattr(module, "prefers_onednn", lambda: wanted)


def assert_right(scoring, model, prompts, answer=ANSWER, tolerance=1e-4):
    scores = dict(scoring(prompts, answer))
    for position, prompt in enumerate(prompts):
        expected = tiny_models.plain_pass(model, prompt, answer)
        assert scores[position] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("architecture", "options", "method"), ARCHITECTURES, ids=[row[0] for row in ARCHITECTURES]
)
def test_architectures(architecture, options, method):
    model = tiny_models.placed(architecture, **options)
    scoring = Scoring(model, "causal", True, 2**20)
    # A check on short prompts says nothing about a window that long ones pass.
    assert_right(scoring, model, coalitions(4, length=3))
    assert_right(scoring, model, coalitions(16))
    assert scoring.method.name == method

    prompts = coalitions(4)
    alone = [dict(generate(model, [prompt], Ending(3, 1)))[0] for prompt in prompts]
    assert dict(generate(model, prompts, Ending(3, 1))) == dict(enumerate(alone))
    if method == TREE:
        assert generate_on_tree(scoring.method, prompts[-1], Ending(3, 1)) == alone[-1]


@pytest.mark.parametrize("answer", [(5,), tuple(range(2, 40))])
@pytest.mark.parametrize("cache_bytes", [0, 2**16, 2**24])
def test_small_passes_evictions_repeats_and_prompts_inside_prompts(
    monkeypatch, cache_bytes, answer
):
    set_sizes(monkeypatch, 16, 5)
    model = tiny_models.placed("llama")
    scoring = Scoring(model, "causal", True, cache_bytes)
    for seed in (0, 1, 0):
        prompts = coalitions(12, length=50, seed=seed)
        prompts += [prompts[-1][:9], prompts[-1][:8], prompts[3], prompts[2] + answer]
        assert_right(scoring, model, prompts, answer)
    assert scoring.method.name == TREE


@pytest.mark.parametrize("use_tree", [True, False])
def test_each_prompt_with_its_own_answers(use_tree):
    model, prompts = tiny_models.placed("llama"), coalitions(9)
    answers = [[((5,),), ((6, 7), (8, 9, 10)), (ANSWER,)][at % 3] for at in range(9)]
    found = dict(Scoring(model, "causal", use_tree, 0).each(prompts, answers))
    for at, prompt in enumerate(prompts):
        expected = [tiny_models.plain_pass(model, prompt, answer) for answer in answers[at]]
        assert found[at] == pytest.approx(np.concatenate(expected), abs=1e-4)


@pytest.mark.parametrize("on_onednn", [True, False])
@pytest.mark.parametrize("options", [{"sliding_window": None}, {"sliding_window": 130}])
def test_prompts_of_several_blocks_and_passes(monkeypatch, options, on_onednn):
    set_sizes(monkeypatch, 256, 96)
    use_onednn(monkeypatch, on_onednn)
    model = tiny_models.placed("mistral", head_dim=8, max_position_embeddings=1024, **options)
    scoring = Scoring(model, "causal", True, 0)
    assert_right(scoring, model, coalitions(5, length=700))
    assert scoring.method.name == TREE


@pytest.mark.parametrize("queries", [3, 130, 200])
def test_the_causal_bias_that_a_gpu_gets_equals_blocks_of_products(monkeypatch, queries):
    use_onednn(monkeypatch, True)
    torch.manual_seed(0)
    query, keys, values = torch.randn(6, queries, 8), *torch.randn(2, 2, 200, 8)
    bias = kernels.causal_lower_right(queries, 200)
    expected = kernels.causal_attention(query, keys, values, 0.3, None)
    assert torch.allclose(
        kernels.masked_attention(query, keys, values, bias, 0.3), expected, atol=1e-5
    )


def test_transposed_weights_on_onednn(monkeypatch):
    use_onednn(monkeypatch, True)
    model = tiny_models.model("gpt2")
    scoring = Scoring(model, "causal", True, 0)
    assert_right(scoring, model, coalitions(4))
    assert scoring.method.name == TREE


def test_the_check_makes_no_pass_over_a_long_prompt():
    model, lengths = tiny_models.placed("llama", max_position_embeddings=1024), []
    model.model.embed_tokens.register_forward_hook(lambda _, x, __: lengths.append(x[0].numel()))
    Scoring(model, "causal", True, 0).choose(coalitions(2, length=900)[-1], 100)
    assert 0 < sum(lengths) < 100


def test_guessed_tokens_save_passes_and_change_nothing():
    model, passes = tiny_models.placed("llama", seed=2, initializer_range=0.02), []
    prompt, ending = coalitions(2)[-1], Ending(80, None)
    expected = dict(generate(model, [prompt], ending))[0]
    method = Scoring(model, "causal", True, 0).choose(prompt, 80)
    model.register_forward_hook(lambda *_: passes.append(1))
    assert generate_on_tree(method, prompt, ending) == expected
    assert len(passes) < 0.7 * len(expected)


def test_rescaled_positions_do_not_depend_on_earlier_passes():
    rope = {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 4.0}
    options = {"rope_parameters": rope, "max_position_embeddings": 16}
    prompts = coalitions(6, length=60)
    found = dict(
        Scoring(tiny_models.placed("llama", **options), "causal", True, 0)(prompts, ANSWER)
    )
    for at, prompt in enumerate(prompts):
        expected = tiny_models.plain_pass(tiny_models.placed("llama", **options), prompt, ANSWER)
        assert found[at] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_model_that_only_the_check_can_catch(dtype):
    model = tiny_models.placed("llama").to(dtype)
    # Each token takes in the one that lies before it in memory.
    model.model.layers[0].mlp.register_forward_hook(lambda _, x, out: out + out.cumsum(1) / 10)
    scoring = Scoring(model, "causal", True, 2**20)
    tolerance = 1e-4 if dtype == torch.float32 else 0.15
    assert_right(scoring, model, coalitions(8), tolerance=tolerance)
    assert scoring.method.name == PADDED
    assert "other numbers" in scoring.refusal


def test_an_interrupted_pass_leaves_nothing_stale():
    model = tiny_models.placed("llama")
    scoring = Scoring(model, "causal", True, 2**20)
    assert_right(scoring, model, coalitions(2))

    def interrupt(*_):
        raise KeyboardInterrupt

    with (
        model.model.layers[1].register_forward_pre_hook(interrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        list(scoring(coalitions(8), ANSWER))
    assert_right(scoring, model, coalitions(8))


@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("pass_tokens", [7, 64, 1024])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.02), (torch.bfloat16, 0.15)])
def test_half_precision_stays_on_the_tree(monkeypatch, pass_tokens, window, dtype, tolerance):
    """A GPU then has FlashAttention. Elsewhere, the sequences for it are attended to in turn."""
    set_sizes(monkeypatch, pass_tokens, 16)
    monkeypatch.setattr(attention, "has_flash", lambda *_: True)
    model = tiny_models.placed("mistral", head_dim=8, sliding_window=window)
    prompts = coalitions(16)
    expected = [tiny_models.plain_pass(model, prompt, ANSWER) for prompt in prompts]
    scoring = Scoring(model.to(dtype), "causal", True, 2**20)
    for position, scores in scoring(prompts, ANSWER):
        assert scores == pytest.approx(expected[position], abs=tolerance)
    assert scoring.method.name == TREE


def computed(trie, prompts, *more):
    waves = trie.waves(prompts, [(ANSWER, *more)] * len(prompts))
    return sum(len(wave.tokens) for wave in waves)


@pytest.mark.parametrize("slots", [0, 10_000])
def test_a_batch_computes_each_prefix_once_however_small_the_cache(slots):
    prompts = coalitions(200)
    prefixes = {prompt[:end] for prompt in prompts for end in range(1, len(prompt))}
    assert computed(Trie(slots, 16), prompts) == len(prefixes) + 200 * len(ANSWER)


def test_a_second_answer_costs_only_its_own_tokens():
    prompts = coalitions(50)
    assert computed(Trie(0, 16), prompts, (8, 9)) == computed(Trie(0, 16), prompts) + 50 * 2


def test_the_pinned_prompt_outlasts_any_number_of_others():
    trie, prompts = Trie(0, 16), coalitions(200)
    trie.pin(prompts[-1])
    computed(trie, prompts)
    computed(trie, coalitions(200, seed=1)[:-20] * 2)
    assert computed(trie, prompts[-1:]) == len(ANSWER)


def test_prefixes_outlive_their_batch():
    trie, prompts = Trie(10_000, 16), coalitions(50)
    computed(trie, prompts)
    assert computed(trie, prompts) == 50 * len(ANSWER)


def test_slots_do_not_grow_with_the_number_of_prompts():
    waves = Trie(100, 16).waves(coalitions(2000), [(ANSWER,)] * 2000)
    assert max(wave.slots.max() for wave in waves) < 100

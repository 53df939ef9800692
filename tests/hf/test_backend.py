"""The backend as users meet it, on small random models saved in folders."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

import apportion
from apportion import ConfigError
from hf import tiny_models
from hf.saved import STRICT, TEMPLATE, TEXT, Saved


@pytest.fixture
def plain(tmp_path):
    return Saved(tmp_path / "model")


def test_values_for_the_answer_and_each_token(plain):
    result = plain.explain(TEXT, answer=" jumps é😀")
    expected = apportion.attribute(
        lambda kept: tiny_models.plain_pass(
            plain.model,
            plain.ids(" ".join(word for word in TEXT.split() if word in kept) or "</s>"),
            plain.ids(" jumps é😀"),
        ),
        TEXT.split(),
    )
    assert result.parts.values == pytest.approx(expected.values, abs=1e-4)
    assert result.values == pytest.approx(expected.values.sum(1), abs=1e-3)
    assert "".join(result.parts.labels) == result.answer == " jumps é😀"
    assert result.for_span("😀").values == pytest.approx(expected.values[:, -4:].sum(1), abs=1e-3)
    assert result.details["method"] == "prefix tree"


@pytest.mark.parametrize(("prompt", "answer"), [("the fox", "B"), ("foot", "ball")])
def test_an_answer_keeps_its_own_tokens_with_no_bos(plain, prompt, answer):
    result = plain.explain(prompt, answer=answer)
    assert result.grand_value == plain.payoff(prompt, answer)
    assert result.base_value == plain.payoff("</s>", answer)
    assert "no space" in result.notes[0]


@pytest.mark.parametrize("answer", ["ball", " ball"])
def test_a_tokenizer_adds_no_space_to_an_answer(tmp_path, answer):
    assert Saved(tmp_path, adds_space=True).explain("foot", answer=answer).answer == answer


@pytest.mark.parametrize("adds_space", [False, True])
def test_a_long_answer_has_the_pieces_of_its_words(adds_space):
    backend = {"model": tiny_models.model("llama")}
    backend["tokenizer"] = tiny_models.tokenizer(adds_space=adds_space)
    backend = apportion.build("backend", backend)
    prompts = backend.prompts(backend.source())
    [prompt] = prompts.encode(["the"])
    words = prompts.encode_answer(" lazy dog ox" if adds_space else " lazy é😀😀 ox", "the")
    assert prompts.pieces(words * 200, prompt) == prompts.pieces(words, prompt) * 200


def test_a_chat_template_brings_the_only_bos(tmp_path):
    saved = Saved(tmp_path, adds_bos=True, chat_template=TEMPLATE)
    result = saved.explain(TEXT, answer="dog", system="hi")
    assert result.grand_value == saved.payoff(f"<s>system:hi\nuser:{TEXT}\nassistant:\n", "dog")
    assert saved.explain(TEXT, answer="dog", chat=False).grand_value == saved.payoff(
        "<s>" + TEXT, "dog"
    )


def test_a_strict_template_takes_every_coalition(tmp_path):
    saved = Saved(tmp_path, adds_bos=True, chat_template=STRICT)
    roles = ["user", "assistant", "user"]
    chat = [{"role": role, "content": text} for role, text in zip(roles, "abc", strict=True)]
    result = saved.explain(chat, {"estimator": "loo"}, answer="dog")
    assert result.grand_value - result.values[1] == saved.payoff(
        "<s>user:a\n\nc\nassistant:\n", "dog"
    )
    assert result.base_value == saved.payoff("<s>user:\nassistant:\n", "dog")


def test_tool_calls_reach_a_model_whose_template_ignores_them(tmp_path):
    saved = Saved(tmp_path, adds_bos=True, chat_template=TEMPLATE)
    call = {"id": "1", "function": {"name": "f", "arguments": '{"a": 1}'}}
    chat = [
        {"role": "user", "content": [{"type": "text", "text": "go"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]
    seen = '<s>user:go\nassistant:{"name": "f", "arguments": {"a": 1}}\ntool:ok\nassistant:\n'
    assert saved.explain(chat, answer="dog").grand_value == saved.payoff(seen, "dog")


def test_the_default_answer_is_greedy_whatever_the_checkpoint_prefers(tmp_path):
    model = tiny_models.model("llama")
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=0.1)
    saved = Saved(tmp_path, model)
    ids, answer = saved.ids(TEXT), []
    for _ in range(5):
        answer.append(int(model(torch.tensor([ids + answer])).logits[0, -1].argmax()))
    result = saved.explain(TEXT, max_new_tokens=5)
    assert result.parts.grand_values == pytest.approx(
        tiny_models.plain_pass(model, ids, answer), abs=1e-4
    )
    assert "cut at 5" in result.notes[0]


def test_a_warm_store_and_a_plan_load_no_weights(plain):
    first = plain.explain(TEXT, max_new_tokens=3)
    backend = apportion.build("backend", plain.config(max_new_tokens=3)["backend"])
    del vars(backend.source())["model"]
    assert apportion.plan(TEXT, {"backend": backend}).tokens > 16
    again = apportion.explain(TEXT, {"backend": backend})
    assert (first.metrics.executed, again.metrics.executed) == (16, 0)
    assert np.array_equal(again.values, first.values)
    assert "model" not in vars(backend.source())


def test_other_answers_and_new_weights_get_payoffs_of_their_own(plain):
    plain.explain(TEXT, answer=" dog")
    assert plain.explain(TEXT, answer=" fox").grand_value == plain.payoff(TEXT, " fox")
    changed = Saved(plain.folder, tiny_models.model("llama", seed=1))
    assert changed.explain(TEXT, answer=" dog").grand_value == changed.payoff(TEXT, " dog")


def test_backends_that_differ_in_their_answers_share_the_weights(plain):
    first, second = (apportion.build("backend", plain.config(answer=a)["backend"]) for a in "ab")
    assert first.source().model is second.source().model


def test_threads_can_share_a_model(plain):
    texts = [f"{TEXT} over {word}" for word in ("the", "lazy", "dog", "ball")]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda text: plain.explain(text, {"store": False}, answer=" a"), texts)
    for text, result in zip(texts, list(results), strict=True):
        assert result.values == pytest.approx(plain.explain(text, answer=" a").values, abs=1e-4)


def test_a_scorer_gets_generated_text(plain):
    texts = []
    scorer = {"scorer": lambda text, answer: texts.append(text) or float(text == answer)}
    result = plain.explain(TEXT, scorer, max_new_tokens=4)
    assert (result.base_value, result.grand_value, result.parts) == (0, 1, None)
    assert result.answer == plain.explain(TEXT, max_new_tokens=4).answer
    assert len(set(texts)) > 8


def test_the_models_own_tokens_as_players(plain):
    result = plain.explain("the lazy é", {"partitioner": "tokens"}, answer=" dog")
    assert result.players == ("the", " lazy", " ", "é")


@pytest.mark.parametrize("architecture", ["t5", "bart"])
def test_encoder_decoders(tmp_path, architecture):
    sizes = {
        "d_ff": 32,
        "d_kv": 8,
        "decoder_layers": 2,
        "num_decoder_layers": 2,
        "decoder_attention_heads": 4,
    }
    loader = transformers.AutoModelForSeq2SeqLM
    model = tiny_models.model(architecture, loader, decoder_start_token_id=1, init_std=0.2, **sizes)
    saved = Saved(tmp_path, model)
    result = saved.explain(TEXT, {"estimator": "loo"}, answer="lazy dog")
    labels = torch.tensor([saved.ids("lazy dog")])
    loss = model(input_ids=torch.tensor([saved.ids("the quick brown")]), labels=labels).loss.item()
    assert result.grand_value - result.values[3] == pytest.approx(-loss * labels.numel(), abs=1e-3)
    assert result.details["method"] == "padded batches"


@pytest.mark.parametrize(("architecture", "pad"), [("bert", 1), ("gpt2", 1), ("gpt2", None)])
def test_classifiers(tmp_path, architecture, pad):
    loader, labels = (
        transformers.AutoModelForSequenceClassification,
        {0: "No", 1: "Yes", 2: "Maybe"},
    )
    model = tiny_models.model(architecture, loader, id2label=labels, pad_token_id=pad)
    saved = Saved(tmp_path, model, adds_bos=True)
    logits = model(torch.tensor([saved.ids("<s>" + TEXT)])).logits[0].detach()
    every = saved.explain(TEXT, all_classes=True)
    assert every.outputs == ("No", "Yes", "Maybe")
    assert every.grand_value == pytest.approx(logits.softmax(0).numpy(), abs=1e-5)
    empty = model(torch.tensor([[0]])).logits[0].detach()
    assert every.base_value == pytest.approx(empty.softmax(0).numpy(), abs=1e-5)

    predicted = saved.explain(TEXT)
    assert predicted.answer == labels[int(logits.argmax())]
    assert predicted.values == pytest.approx(every.values[:, logits.argmax()], abs=1e-5)
    named = saved.explain(TEXT, answer="maybe", class_score="logit")
    assert named.grand_value == pytest.approx(logits[2].item(), abs=1e-4)
    with pytest.raises(ConfigError, match="No, Yes, Maybe"):
        saved.explain(TEXT, answer="Never")


@pytest.mark.parametrize(("words", "answer"), [(200, None), (200, " dog"), (127, " dog dog")])
def test_a_prompt_past_the_context_is_refused_before_weights_load(plain, words, answer):
    backend = apportion.build("backend", plain.config(answer=answer)["backend"])
    with pytest.raises(ConfigError, match="holds 128"):
        apportion.explain(" the" * words, {"backend": backend})
    assert "model" not in vars(backend.source())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "./no-such-folder"}, "does not exist"),
        ({"model": None}, "Name a model"),
        ({"device": "abacus"}, "cannot be used"),
        ({"chat": True}, "no chat template"),
        ({"all_classes": True}, "for a classifier"),
        ({"answer": ""}, "answer"),
        ({"versus": "a" * 500_001}, "versus.*500000"),
        ({"answer": "a\ud800"}, "surrogates"),
        ({"class_score": "logit"}, "for a classifier"),
        ({"reasoning": "keep"}, "chat template"),
        ({"revision": "main"}, "no revision"),
        ({"device": "cpu", "model_kwargs": {"device_map": "auto"}}, "not both"),
        ({"dtype": "float32", "model_kwargs": {"dtype": "float16"}}, "differ"),
    ],
)
def test_bad_options(plain, options, message):
    with pytest.raises(ConfigError, match=message):
        plain.explain(TEXT, **options)


@pytest.mark.parametrize(
    ("architecture", "loader"),
    [("llama", transformers.AutoModel), ("bert", transformers.AutoModelForMaskedLM)],
)
def test_models_without_a_usable_head_are_refused(tmp_path, architecture, loader):
    with pytest.raises(ConfigError, match="causal language models"):
        Saved(tmp_path, tiny_models.model(architecture, loader)).explain(TEXT, answer="dog")


@pytest.mark.parametrize("pattern", ["tokenizer*", "*.safetensors", "config.json"])
@pytest.mark.parametrize("damage", ["unlink", "truncate"])
def test_a_damaged_folder(tmp_path, pattern, damage):
    saved = Saved(tmp_path, tiny_models.model("gpt2"))
    for path in tmp_path.glob(pattern):
        path.unlink() if damage == "unlink" else path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ConfigError, match=r"cannot be loaded|no tokenizer"):
        saved.explain(TEXT, answer="dog")


def test_a_missing_library_names_the_extra():
    program = (
        "import sys, apportion; sys.modules.update(torch=None, transformers=None);"
        "apportion.explain('a b', {'backend': {'model': 'any'}})"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "Install apportion[hf]" in run.stderr.splitlines()[-1]


def test_a_built_backend_follows_its_folder(plain):
    config = {"backend": apportion.build("backend", plain.config(answer=" dog")["backend"])}
    apportion.explain(TEXT, config)
    changed = Saved(plain.folder, tiny_models.model("llama", seed=1))
    assert apportion.explain(TEXT, config).grand_value == changed.payoff(TEXT, " dog")

"""Models as users hold them: loaded, adapted, in a pipeline, or made for images too."""

import gc
import json
import weakref

import numpy as np
import peft
import pytest
import torch
import transformers

import apportion
from apportion import ConfigError
from hf import tiny_models
from hf.saved import TEMPLATE, TEXT, Saved


@pytest.fixture
def saved(tmp_path):
    return Saved(tmp_path / "model", tiny_models.placed("llama"))


def explain(saved, model=None, **options):
    backend = {"model": saved.model if model is None else model, "tokenizer": saved.tokenizer}
    return apportion.explain(TEXT, {"backend": backend | {"answer": " dog"} | options})


def state(model):
    modules = [
        (m.training, dict(m._forward_hooks), dict(m._forward_pre_hooks), sorted(vars(m)))
        for m in model.modules()
    ]
    weights = [(w.device, w.dtype, w.requires_grad, w.grad, w.tolist()) for w in model.parameters()]
    configs = model.config.to_dict(), model.config._attn_implementation
    return modules, weights, configs, model.generation_config, model.generation_config.to_dict()


@pytest.mark.parametrize("prefix_tree", [True, False])
def test_a_loaded_model_is_scored_without_dropout_and_left_as_it_was(tmp_path, prefix_tree):
    saved = Saved(tmp_path, tiny_models.placed("llama", attention_dropout=0.5))
    expected = saved.explain(TEXT, max_new_tokens=4)
    model = saved.model.train()
    model.model.norm.eval()
    model.set_attn_implementation("eager")
    model.generation_config.update(do_sample=True, repetition_penalty=0.1)
    before = state(model)
    result = explain(saved, answer=None, max_new_tokens=4, prefix_tree=prefix_tree)
    assert state(model) == before
    assert result.answer == expected.answer
    assert result.values == pytest.approx(expected.values, abs=1e-4)
    assert result.details["method"] == ("prefix tree" if prefix_tree else "padded batches")
    assert "loaded LlamaForCausalLM" in json.dumps(result.manifest)


def test_an_interrupted_pass_leaves_the_model_as_it_was(saved, monkeypatch):
    explain(saved)
    before = state(saved.model.train())

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(type(saved.model.model.norm), "forward", interrupt)
    with pytest.raises(KeyboardInterrupt):
        explain(saved, answer=" fox")
    assert state(saved.model) == before


def test_stored_payoffs_follow_the_weights(saved):
    options = {"model": saved.model, "tokenizer": saved.tokenizer, "answer": " dog"}
    config = {"backend": apportion.build("backend", options)}
    first, again = (apportion.explain(TEXT, config) for _ in range(2))
    assert (first.metrics.executed, again.metrics.executed) == (16, 0)
    weight = saved.model.model.layers[0].mlp.up_proj.weight
    changes = (
        lambda: saved.teach(TEXT + " dog", steps=1),
        lambda: weight.data.neg_(),
        lambda: weight.data.copy_(weight.data.flip(0)),
        lambda: weight.data[3, 5].add_(0.5),
        lambda: setattr(saved.model.model.layers[0].self_attn, "scaling", 1.0),
    )
    for change in changes:
        change()
        result = apportion.explain(TEXT, config)
        assert result.metrics.executed == 16
        assert result.grand_value == saved.payoff(TEXT, " dog")


def test_stored_payoffs_follow_the_tokenizer(saved):
    explain(saved)
    saved.tokenizer.add_tokens(["ick bro"])
    saved.model.resize_token_embeddings(330, mean_resizing=False)
    explain(saved)
    saved.tokenizer.add_tokens(["wn f"])
    assert explain(saved).grand_value == saved.payoff(TEXT, " dog")


def test_a_model_with_a_steering_hook_is_never_answered_from_the_store(saved):
    strength = [1.0]
    saved.model.model.layers[0].mlp.register_forward_hook(lambda _, x, out: out + strength[0])
    for strength[0] in (1.0, 2.0):
        result = explain(saved)
        assert result.grand_value == saved.payoff(TEXT, " dog")
    assert any("hooks" in note for note in result.notes)


def test_nothing_keeps_a_loaded_model_alive(saved):
    model = tiny_models.model("llama")
    explain(saved, model)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_a_pipeline_and_a_model_that_knows_its_tokenizer(saved):
    pipeline = transformers.pipeline("text-generation", saved.folder)
    for model in (pipeline, pipeline.model):
        assert explain(saved, model, tokenizer=None).grand_value == saved.payoff(TEXT, " dog")


def adapted(saved, config, loader=transformers.AutoModelForCausalLM, **options):
    torch.manual_seed(0)
    base = loader.from_pretrained(saved.folder, **options).to(saved.model.device)
    return peft.get_peft_model(base, config).eval()


LORA = {"target_modules": ["q_proj", "v_proj", "down_proj"], "init_lora_weights": False}


def test_a_lora_adapter_as_an_object_and_as_a_folder(saved, tmp_path):
    unadapted = saved.payoff(TEXT, " dog")
    model = saved.model = adapted(saved, peft.LoraConfig(task_type="CAUSAL_LM", **LORA))
    model.save_pretrained(folder := tmp_path / "adapter")
    before, answers = state(model), set()
    for given in ({"model": model}, {"model": folder, "tokenizer": None}):
        result = explain(saved, **given)
        assert result.grand_value == saved.payoff(TEXT, " dog")
        assert result.grand_value != unadapted
        assert result.details["method"] == "prefix tree"
        for tree in (True, False):
            own = explain(saved, **given, answer=None, max_new_tokens=3, prefix_tree=tree)
            answers.add(own.answer)
    assert len(answers) == 1
    assert state(model) == before
    with model.disable_adapter():
        assert explain(saved).grand_value == unadapted

    changed = Saved(saved.folder, tiny_models.model("llama", seed=1))
    changed.model = peft.PeftModel.from_pretrained(changed.model, folder)
    assert explain(saved, folder, tokenizer=None).grand_value == changed.payoff(TEXT, " dog")


def test_an_adapter_of_virtual_tokens(saved):
    model = adapted(saved, peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3))
    [dog] = saved.ids(" dog")
    expected = model(input_ids=saved.batch(TEXT)).logits[0, -1].log_softmax(0)[dog]
    assert explain(saved, model).grand_value == pytest.approx(expected.item(), abs=1e-4)


def test_a_classifiers_adapter_brings_its_head(saved, tmp_path):
    loader = transformers.AutoModelForSequenceClassification
    model = adapted(saved, peft.LoraConfig(task_type="SEQ_CLS", **LORA), loader, num_labels=3)
    model.save_pretrained(folder := tmp_path / "adapter")
    expected = model(input_ids=saved.batch(TEXT)).logits[0].softmax(0).tolist()
    for given in ({"model": model}, {"model": folder, "model_kwargs": {"num_labels": 3}}):
        result = explain(saved, **given, answer=None, all_classes=True)
        assert result.grand_value == pytest.approx(expected, abs=1e-5)


def test_an_adapter_that_lacks_weights_is_refused(saved, tmp_path):
    adapted(saved, peft.LoraConfig(**LORA)).save_pretrained(folder := tmp_path / "adapter")
    config = folder / "adapter_config.json"
    config.write_text(config.read_text().replace('"q_proj"', '"q_proj", "k_proj"'))
    with pytest.raises(ConfigError, match="missing adapter keys"):
        explain(saved, folder)


def test_model_kwargs_reach_the_model_and_its_fingerprint(saved, tmp_path):
    usual = saved.explain(TEXT, answer=" dog")
    places = dict.fromkeys(["lm_head", "model.embed_tokens", "model.norm", "model.layers.1"], "cpu")
    places |= {"model.rotary_emb": "cpu", "model.layers.0": "disk"}
    options = {"device_map": places, "offload_folder": str(tmp_path / "offload")}
    offloaded = saved.explain(TEXT, answer=" dog", model_kwargs=options)
    assert offloaded.values == pytest.approx(usual.values, abs=1e-4)
    half = saved.explain(TEXT, answer=" dog", model_kwargs={"torch_dtype": torch.bfloat16})
    assert half.details["dtype"] == "bfloat16"
    saved.model = transformers.AutoModelForCausalLM.from_pretrained(saved.folder, rms_norm_eps=0.5)
    other = saved.explain(TEXT, answer=" dog", model_kwargs={"rms_norm_eps": 0.5})
    assert other.grand_value == saved.payoff(TEXT, " dog")


PARTS_ONLY = TEMPLATE.replace("m.content", "(m.content | map(attribute='text') | join)")
VISION = {"hidden_size": 16, "intermediate_size": 16}
ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
IMAGE_TEXT = {
    "mistral3": (
        {"model_type": "mistral", "head_dim": 8, "sliding_window": None},
        VISION | {"model_type": "pixtral", "num_hidden_layers": 1, "num_attention_heads": 2},
    ),
    "qwen2_5_vl": (
        {"rope_parameters": ROPE},
        VISION | {"depth": 1, "num_heads": 2, "out_hidden_size": 32},
    ),
    "qwen3_vl": (
        {"rope_parameters": ROPE, "head_dim": 8},
        VISION | {"depth": 1, "num_heads": 2, "out_hidden_size": 32},
    ),
    "gemma3": (
        {"head_dim": 8, "sliding_window": 8},
        VISION | {"num_hidden_layers": 1, "num_attention_heads": 2},
    ),
}


@pytest.mark.parametrize("architecture", IMAGE_TEXT)
def test_image_text_checkpoints_read_text(tmp_path, architecture):
    text, vision = IMAGE_TEXT[architecture]
    config = transformers.AutoConfig.for_model(
        architecture, text_config=tiny_models.SIZES | text, vision_config=vision
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    saved = Saved(tmp_path, model, adds_bos=True)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": PARTS_ONLY}))
    result = saved.explain(TEXT, answer="dog")
    assert result.grand_value == saved.payoff(f"<s>user:{TEXT}\nassistant:\n", "dog")
    assert result.details["method"] == "prefix tree"
    own = [
        explain(saved, tokenizer=saved.folder, answer=None, max_new_tokens=3, prefix_tree=tree)
        for tree in (True, False)
    ]
    assert own[0].answer == own[1].answer
    assert np.allclose(own[0].values, own[1].values, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "float16"}, "dtype is for loading"),
        ({"model_kwargs": {"device_map": "auto"}}, "model_kwargs is for loading"),
        ({"tokenizer": None}, "give its tokenizer"),
        ({"tokenizer": 3}, "tokenizer is a int"),
        ({"model": torch.nn.Linear(1, 1)}, "is a Linear"),
        ({"model": tiny_models.model("llama", transformers.AutoModel)}, "no head"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(saved, options, message):
    with pytest.raises(ConfigError, match=message):
        explain(saved, **options)

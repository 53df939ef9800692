"""The backend hf on tiny random models of images and sound, against plain passes."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from scipy.signal import resample_poly

import apportion
from apportion import ConfigError
from apportion_llm.local.media.encodings import Encodings
from hf import tiny_models
from media.clips import RATE, asking, image_part, noise, split, tone

PATCHES = {"kind": "patches", "grid": [1, 2], "fill": 0}
WINDOWS = {"kind": "windows", "seconds": 0.25}
SOUND = (tone(seconds=0.5) * np.linspace(0, 1, RATE // 2, dtype="f4"), RATE)
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SMALL |= {"num_attention_heads": 2, "initializer_range": 0.2}
VISION = SMALL | {"image_size": 16, "patch_size": 8}
SPEECH = SMALL | {"conv_dim": [8, 8], "conv_kernel": [40, 20], "conv_stride": [20, 10]}
SPEECH |= {"num_conv_pos_embeddings": 4, "num_conv_pos_embedding_groups": 2}
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% for p in m.content %}"
    "{{ p.text if p.type == 'text' else '<' + p.type + '>' }}{% endfor %}{{ '\n' }}{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def explain(source, partitioner, scorer=None, **backend):
    settings = {"partitioner": partitioner, "scorer": scorer}
    return apportion.explain(source, {"backend": backend, "explanation": settings})


def exact(plain, source, partitioner):
    partition = split(source, **partitioner)
    return apportion.attribute(
        lambda masks: [plain(each).numpy() for each in partition.inputs(masks)],
        len(partition.players),
        vectorized=True,
        repeats=0,
    ).values


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def pixels_processor():
    return transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})


@pytest.fixture
def vit():
    config = transformers.ViTConfig(**VISION, id2label={0: "tabby, tabby cat", 1: "dog", 2: "fox"})
    return transformers.ViTForImageClassification(config).eval(), pixels_processor()


def test_an_image_classifier_from_files_as_an_object_and_in_a_pipeline(vit, tmp_path):
    model, processor = vit

    def plain(image):
        return model(**processor(image, return_tensors="pt")).logits.softmax(-1)[0]

    expected = exact(plain, noise(), PATCHES)
    pipeline = transformers.pipeline("image-classification", model, image_processor=processor)
    for given in (
        {"model": saved(tmp_path / "vit", *vit)},
        {"model": model, "processor": processor},
        {"model": pipeline},
    ):
        result = explain(noise(), PATCHES, answer="tabby", **given)
        assert result.values == pytest.approx(expected[:, 0], abs=1e-6)
    result = explain(noise(), PATCHES, all_classes=True, **given)
    assert np.allclose(result.values, expected, atol=1e-6)
    assert explain(noise(), PATCHES, all_classes=True, **given).metrics.executed == 0
    raw = explain(
        noise(), PATCHES, all_classes=True, processor_options={"do_normalize": False}, **given
    )
    assert not np.allclose(raw.values, expected, atol=1e-4)
    other = noise(seed=3)
    assert (
        explain(other, PATCHES, **given).answer == model.config.id2label[int(plain(other).argmax())]
    )


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("cat.png", {}, "reads one image.*pathlib.Path"),
        (asking(image_part(noise()), "What?"), {}, "one image, and nothing else"),
        (SOUND, {}, "reads no sound"),
        (noise() / 50 - 2, {}, "before it is normalised"),
        (noise(), {"processor_options": {"do_resise": False}}, "Did you mean 'do_resize'"),
        (noise(), {"system": "Look."}, "for a chat model"),
    ],
)
def test_what_a_classifier_cannot_read_is_refused(vit, source, options, message):
    with pytest.raises(ConfigError, match=message):
        explain(source, "auto", model=vit[0], processor=vit[1], **options)


def test_a_model_of_text_refuses_a_picture():
    text_only = {"model": tiny_models.model("llama"), "tokenizer": tiny_models.tokenizer()}
    with pytest.raises(ConfigError, match="reads text only"):
        explain(asking(image_part(noise()), "What?"), "auto", **text_only)


def features(extractor, samples):
    heard = resample_poly(np.asarray(samples), 16000, RATE)
    return extractor(heard, sampling_rate=16000, return_tensors="pt")


def test_an_audio_classifier_hears_at_its_own_rate(tmp_path):
    config = transformers.Wav2Vec2Config(**SPEECH, num_labels=3)
    model = transformers.Wav2Vec2ForSequenceClassification(config).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor()
    options = {"all_classes": True, "class_score": "logit"}
    result = explain(SOUND, WINDOWS, model=saved(tmp_path, model, extractor), **options)
    expected = exact(lambda s: model(**features(extractor, s)).logits[0], SOUND, WINDOWS)
    assert np.allclose(result.values, expected, atol=1e-5)


def test_the_letters_of_a_ctc_model_add_up_to_its_loss(tmp_path):
    (vocabulary := tmp_path / "vocab.json").write_text(
        '{"<pad>": 0, "<unk>": 1, "|": 2, "A": 3, "L": 4}'
    )
    tokenizer = transformers.Wav2Vec2CTCTokenizer(vocabulary, bos_token=None, eos_token=None)
    processor = transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer)
    model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**SPEECH, vocab_size=5)).eval()
    result = explain(SOUND, WINDOWS, model=saved(tmp_path, model, processor), answer="all a")
    labels = torch.tensor([[3, 4, 4, 2, 3]])
    loss = exact(
        lambda s: model(**features(processor.feature_extractor, s), labels=labels).loss,
        SOUND,
        WINDOWS,
    )
    assert result.parts.labels == tuple("ALL A")
    assert result.values == pytest.approx(-loss, abs=1e-3)
    assert (result.parts.grand_values < 0).all()


def test_whisper_scores_each_token_after_a_fixed_opening():
    name = "openai/whisper-tiny"
    sizes = {"d_model": 12, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.3}
    config = transformers.AutoConfig.from_pretrained(name, **sizes)
    model = transformers.WhisperForConditionalGeneration(config).eval()
    model.generation_config = transformers.GenerationConfig.from_pretrained(name)
    processor = transformers.AutoProcessor.from_pretrained(name)
    text = "<|startoftranscript|><|fr|><|transcribe|><|notimestamps|> Bon jour"
    ids = processor.tokenizer(text, add_special_tokens=False, return_tensors="pt").input_ids

    def plain(samples):
        logits = model(
            **features(processor.feature_extractor, samples), decoder_input_ids=ids
        ).logits
        return logits[0, 3:-1].log_softmax(-1)[[0, 1], ids[0, 4:]]

    given = {"model": model, "processor": processor, "processor_options": {"language": "fr"}}
    result = explain(SOUND, WINDOWS, answer="Bon jour", **given)
    assert np.allclose(result.parts.values, exact(plain, SOUND, WINDOWS), atol=1e-4)
    with pytest.raises(ConfigError, match="only the first 30"):
        explain((tone(seconds=31), RATE), "auto", **given)


@pytest.fixture
def llava():
    tokenizer = tiny_models.tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    config = transformers.LlavaConfig(
        text_config=tiny_models.SIZES | {"model_type": "llama", "vocab_size": len(tokenizer)},
        vision_config=VISION | {"model_type": "clip_vision_model", "num_hidden_layers": 2},
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    processor = transformers.LlavaProcessor(
        pixels_processor(), tokenizer, 8, "default", TEMPLATE, num_additional_image_tokens=1
    )
    return transformers.LlavaForConditionalGeneration(config).eval(), processor


def picture(seed):
    return {"type": "image", "image": Image.fromarray(noise(seed=seed))}


@pytest.mark.parametrize(("image", "encoded"), [("whole", 2), ("fixed", 2), (PATCHES, 7)])
def test_a_chat_model_gives_plain_passes_and_encodes_each_image_once(
    llava, tmp_path, monkeypatch, image, encoded
):
    model, processor = llava
    chat = asking(picture(0), "the fox", picture(1))
    partitioner = {"kind": "media", "text": "whole", "image": image}
    answer = processor.tokenizer(" lazy dog").input_ids

    def plain(messages):
        images = [part["image"] for m in messages for part in m["content"] if "image" in part]
        text = processor.apply_chat_template(messages or asking(""), add_generation_prompt=True)
        inputs = processor(text=text + " lazy dog", images=images or None, return_tensors="pt")
        logits = model(**inputs).logits[0, -len(answer) - 1 : -1]
        return logits.log_softmax(-1)[range(len(answer)), answer]

    expected, seen = exact(plain, chat, partitioner), []
    embeddings = type(next(m for m in model.modules() if hasattr(m, "patch_embedding")))
    forward = embeddings.forward
    monkeypatch.setattr(
        embeddings, "forward", lambda own, x, **more: seen.extend(x) or forward(own, x, **more)
    )
    result = explain(chat, partitioner, model=saved(tmp_path, *llava), answer="lazy dog")
    assert np.allclose(result.parts.values, expected, atol=1e-4)
    # The first stack of several is encoded whole, to learn how its output is laid out.
    assert encoded <= len(seen) <= encoded + 2 * (image != "fixed")


def test_a_chat_models_own_answer_is_greedy_and_a_plan_counts_its_tokens(llava):
    model, processor = llava
    chat = asking(picture(0), "the fox")
    text = processor.apply_chat_template(chat, add_generation_prompt=True)
    inputs = processor(text=text, images=[picture(0)["image"]], return_tensors="pt")
    written = model.generate(**inputs, max_new_tokens=3, do_sample=False)[0, -3:]
    given = {"model": model, "processor": processor, "max_new_tokens": 3}
    assert explain(chat, PATCHES, **given).answer == processor.decode(written)
    assert explain(chat, PATCHES, "overlap", **given).answer == processor.decode(written)
    assert explain(chat, PATCHES, **given).metrics.executed == 0
    plan = apportion.plan(chat, {"backend": given, "explanation": {"partitioner": PATCHES}})
    assert plan.tokens == 4 * inputs.input_ids.numel()


@pytest.mark.parametrize("most_bytes", [0, 2**20])
def test_an_encoder_that_joins_its_images_is_not_taken_apart(most_bytes):
    class Joining(torch.nn.Module):
        def forward(self, pixels):
            return {"states": pixels.flatten()[None].cumsum(1)}

    encoder, pixels = Joining(), torch.rand(3, 1, 2, 2)
    stacks = [pixels[rows] for rows in ([0], [0, 1], [2, 1], [0, 1], [1])]
    with Encodings(encoder, most_bytes).in_use():
        kept = [encoder(stack)["states"] for stack in stacks]
    assert all(map(torch.equal, kept, (encoder(stack)["states"] for stack in stacks), strict=False))

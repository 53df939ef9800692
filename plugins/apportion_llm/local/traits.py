"""What a model's architecture says about the ways in which it can be batched."""

import inspect
import math
from annotationlib import Format
from typing import Any

import torch

_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
_CPU_TOKENS, _MOST_GPU_TOKENS, _GPU_ACTIVATIONS = 1024, 2**14, 2**24
_CPU_LOGITS, _GPU_LOGITS = 2**25, 2**27


def base(model: Any) -> Any:
    """The transformers model inside a PEFT one. Any other is its own."""
    return model.get_base_model() if hasattr(model, "get_base_model") else model


def device(model: Any) -> torch.device:
    """Where inputs go. Weights that are offloaded are on no device, and fetch their inputs."""
    return torch.device("cpu" if model.device.type == "meta" else model.device)


def last_logits(model: Any, count: int) -> dict[str, int]:
    """The option, if the model has it, for computing only the last positions' logits."""
    signature = inspect.signature(base(model).forward, annotation_format=Format.STRING)
    return {"logits_to_keep": count} if "logits_to_keep" in signature.parameters else {}


def pass_tokens(model: Any) -> int:
    """Tokens in a forward pass. A GPU idles unless a pass is large, more so for a narrow model."""
    if device(model).type == "cpu":
        return _CPU_TOKENS
    width: int = getattr(model.config.get_text_config(), "hidden_size", 1024)
    return min(_MOST_GPU_TOKENS, _GPU_ACTIVATIONS // width)


def logit_rows(model: Any) -> int:
    """The most positions whose logits are held at once."""
    logits = _CPU_LOGITS if device(model).type == "cpu" else _GPU_LOGITS
    return int(max(1, logits // model.config.get_text_config().vocab_size))


def only_attends(model: Any) -> bool:
    """Whether tokens meet in transformers' standard attention alone, where a mask can part them."""
    layers = getattr(model.config.get_text_config(), "layer_types", None) or ()
    convolves = any(isinstance(each, torch.nn.Conv1d) for each in model.get_decoder().modules())
    return (
        bool(model.is_backend_compatible()) and set(layers) <= _ATTENTION_LAYERS and not convolves
    )


def window(model: Any) -> float:
    """The length past which some layer treats a sequence differently, as by seeing only its end."""
    names = "sliding_window", "attention_chunk_size", "floor_scale"
    sizes = (getattr(layer, name, None) for layer in _layer_configs(model) for name in names)
    return float(min(filter(None, sizes), default=math.inf))


def batchable_length(model: Any) -> float:
    """Past this length, rotary embeddings are rescaled for a whole batch by its longest member."""
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return float(rope["original_max_position_embeddings"])
    return config.max_position_embeddings if rope.get("rope_type") == "dynamic" else math.inf


def positions(model: Any, needed: int) -> int:
    """A length that the model takes, if it is known to take `needed`."""
    return max(needed, getattr(model.config.get_text_config(), "max_position_embeddings", 0) or 0)


def epsilon(model: Any) -> float:
    """The relative rounding error of the model's matrix products."""
    if device(model).type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32":
        return max(2**-10, torch.finfo(model.dtype).eps)
    return torch.finfo(model.dtype).eps


def cache_bytes_per_token(model: Any) -> int:
    numbers = 0
    for layer in _layer_configs(model):
        heads = getattr(layer, "num_key_value_heads", None) or layer.num_attention_heads
        width = getattr(layer, "head_dim", None) or layer.hidden_size // layer.num_attention_heads
        numbers += 2 * heads * width
    return int(numbers * model.dtype.itemsize)


def last_mlp(model: Any) -> torch.nn.Module | None:
    """The last layer's feed-forward network, if it is the usual kind with one input and output."""
    layers = model.config.get_text_config().num_hidden_layers
    for module in model.get_decoder().children():
        if isinstance(module, torch.nn.ModuleList) and len(module) == layers:
            mlp = getattr(module[-1], "mlp", None)
            return mlp if type(mlp).__name__.endswith("MLP") else None
    return None


def _layer_configs(model: Any) -> list[Any]:
    return list(model.config.get_text_config().per_layer_config)

"""The `hf` backend's options, and what it can say without loading any weights."""

import os
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

from attrs import field, frozen
from attrs.validators import and_, ge, max_len, min_len, optional

from apportion import ConfigError, Evaluator, Task

from ..conversation import answer_text
from . import reasoning
from .checkpoint import Checkpoint, latest
from .media.heads import clips_of
from .payoffs import evaluator
from .prompts import Prompts
from .source import Source
from .template import Template

# Each says how to load a model. This is the value that says nothing.
_LOADING = {"device": "auto", "dtype": "auto", "revision": None, "trust_remote_code": False}


def _is_unicode(_: object, option: Any, text: str) -> None:
    """A tokenizer's own error for this does not name the cause."""
    if re.search("[\ud800-\udfff]", text):
        raise ValueError(f"{option.name} is not valid Unicode text: it has lone surrogates")


_IS_ANSWER: Any = optional(and_(min_len(1), max_len(500_000), _is_unicode))


def _name_or_object(given: Any) -> Any:
    return os.fspath(given) if isinstance(given, os.PathLike) else given


def _label(given: Any) -> Any:
    """An object's own text is pages long, and its hub name would not say what it holds now."""
    return given if given is None or isinstance(given, str) else f"<loaded {type(given).__name__}>"


_NAME_OR_OBJECT: dict[str, Any] = {
    "repr": lambda given: repr(_label(given)),
    "metadata": {"public": _label},
}


@frozen(kw_only=True, slots=False)
class HuggingFace:
    """A transformers model in this process: a hub name, a folder or a loaded object."""

    form: ClassVar[str] = "prompt"
    reads_decoded_media: ClassVar[bool] = True
    """Images and sound come as transformers' parts, with pixels and samples and no address."""

    model: Any = field(converter=_name_or_object, **_NAME_OR_OBJECT)
    """A name or folder of a model or an adapter; a transformers or PEFT model; or a pipeline."""
    tokenizer: Any = field(default=None, converter=_name_or_object, **_NAME_OR_OBJECT)
    """A name, folder or object. By default, the model's own."""
    processor: Any = field(default=None, converter=_name_or_object, **_NAME_OR_OBJECT)
    """The same, for a model of images or sound."""
    processor_options: dict[str, Any] = field(factory=dict, hash=False)
    """For each call of the processor, such as `do_image_splitting`; and Whisper's `language`."""
    answer: str | None = field(default=None, converter=answer_text, validator=_IS_ANSWER)
    """The text or tool call to score, or a classifier's label. By default, the model's own."""
    versus: str | None = field(default=None, converter=answer_text, validator=_IS_ANSWER)
    """Another answer, whose log-probability is subtracted."""
    max_new_tokens: int | None = field(default=None, validator=optional(ge(1)))
    """By default the model writes until it ends, up to 1,024 tokens, or 8,192 with reasoning."""
    system: str | None = None
    """A fixed system message."""
    chat: bool | None = None
    """Whether to apply the chat template. By default, if the model has one."""
    template_options: dict[str, Any] = field(factory=dict, hash=False)
    """Variables for the chat template, such as `tools` or `enable_thinking`."""
    reasoning: Literal["omit", "keep"] = "omit"
    """Whether a thinking model's reasoning stays, fixed, before the answer in every coalition."""
    class_score: Literal["probability", "log_probability", "logit"] = "probability"
    all_classes: bool = False
    """Explain each class of a classifier."""
    device: str = "auto"
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """By default, float32 on a CPU and the checkpoint's own elsewhere."""
    revision: str | None = None
    trust_remote_code: bool = False
    model_kwargs: dict[str, Any] = field(factory=dict, hash=False)
    """For `from_pretrained`, such as `device_map` or `quantization_config`."""
    context_length: int | None = field(default=None, validator=optional(ge(1)))
    """For a model that takes more tokens than its files say."""
    prefix_tree: bool = True
    cache_megabytes: int = field(default=256, validator=ge(0))
    """For the keys and values of prefixes that may come again, and for encoded images."""

    def __attrs_post_init__(self) -> None:
        if self.model is None or self.model == "":
            raise ValueError("model must be a name, a folder or a loaded model")
        if self.device != "auto" and "device_map" in self.model_kwargs:
            raise ValueError("give device or model_kwargs.device_map, not both")
        loading = self._loading()
        for_files = [name for name, silent in _LOADING.items() if loading[name] != silent]
        for_files += ["model_kwargs"] * bool(self.model_kwargs)
        if for_files and not isinstance(self.model, str):
            raise ValueError(f"{for_files[0]} is for loading a model, and this one is loaded")

    def prepare(self, task: Task) -> Evaluator:
        if (source := self.source()).needs_media or clips_of(task.input):
            from .media import payoffs

            return payoffs.evaluator(self, source, task)
        return evaluator(self, task)

    def count_tokens(self, inputs: Sequence[Any]) -> list[int]:
        if (source := self.source()).needs_media or clips_of(inputs[-1]):
            from .media import payoffs

            return payoffs.count_tokens(self, source, inputs)
        return list(map(len, self.prompts(source).encode(inputs)))

    def token_offsets(self, text: str) -> list[tuple[int, int]]:
        source = self.source()
        if not (prompts := self.prompts(source)).tokenizer.is_fast:
            raise ConfigError(
                f"The tokenizer of {source.name} gives no offsets. Partition by words."
            )
        return prompts.offsets(text, special=False)

    def source(self) -> Source:
        """The model as it is now: files may be written anew, and an object may be trained."""
        if isinstance(self.model, str):
            return self._opened("model", latest, Checkpoint(name=self.model, **self._loading()))
        from .loaded import Loaded

        is_pipeline = hasattr(self.model, "tokenizer") and hasattr(self.model, "model")
        if is_pipeline and getattr(self.model, "_preprocess_params", {}).get("prefix"):
            raise ConfigError("The pipeline has a prefix. Give it as system, or in the input.")
        return Loaded(self.model.model if is_pipeline else self.model)

    def prompts(self, source: Source) -> Prompts:
        tokenizer, jinja = self._tokenizer(source)
        options = dict(self.template_options)
        tools = options.pop("tools", None) or ()
        if chosen := options.pop("chat_template", None):
            jinja = jinja.get(chosen, chosen) if isinstance(jinja, dict) else chosen
        if self.chat and not jinja:
            raise ConfigError(f"{source.name} has no chat template, so chat cannot be true.")
        by_default = bool(jinja) and source.kind != "classifier"
        template, lead = None, ""
        if by_default if self.chat is None else self.chat:
            template = Template(tokenizer, jinja, options)
            template.check_options()
            if template.reads("enable_thinking"):
                switched = {"enable_thinking": self.reasoning == "keep", **options}
                template = Template(tokenizer, jinja, switched)
            lead = reasoning.skipping(template) if source.kind == "causal" else ""
        elif unused := [name for name in self.template_options if name != "tools"]:
            raise ConfigError(
                f"template_options has {unused[0]!r}, but no chat template is in use."
            )
        return Prompts(
            tokenizer=tokenizer,
            kind=source.kind,
            template=template,
            system=self.system,
            tools=tools,
            lead=lead,
        )

    def _tokenizer(self, source: Source) -> tuple[Any, Any]:
        """With its chat template."""
        given = self.processor if self.tokenizer is None else self.tokenizer
        if given is None and isinstance(source, Checkpoint):
            return source.tokenizer, source.chat_template
        if given is None:
            given = getattr(self.model, "tokenizer", None) or source.config.name_or_path
        if given == "":
            raise ConfigError(f"This {source.name} was not loaded by name, so give its tokenizer.")
        if isinstance(given, str):
            files = Checkpoint(name=given, trust_remote_code=self.trust_remote_code)
            files = self._opened("tokenizer", lambda found: found, files)
            return files.tokenizer, files.chat_template
        # An image-text model's processor holds the tokenizer, and may hold the template.
        tokenizer = getattr(given, "tokenizer", given)
        if not hasattr(tokenizer, "apply_chat_template"):
            raise ConfigError(
                f"The tokenizer is a {type(given).__name__}, not one of transformers."
            )
        return tokenizer, given.chat_template or tokenizer.chat_template

    def _opened(self, role: str, shared: Any, files: Checkpoint) -> Checkpoint:
        """What is loaded stays with this backend for as long as its files are unchanged."""
        kept: dict[str, Checkpoint] = vars(self).setdefault("_kept", {})
        if kept.get(role) != (files := files.located()):
            kept[role] = shared(files)
        return kept[role]

    def _loading(self) -> dict[str, Any]:
        """`model_kwargs` may hold what has an option of its own."""
        options = dict(self.model_kwargs)
        loading = {name: getattr(self, name) for name in _LOADING}
        for key in options.keys() & {"torch_dtype", *_LOADING}:
            name, value = key.removeprefix("torch_"), options.pop(key)
            value = str(value).removeprefix("torch.") if name == "dtype" else value
            if loading[name] not in (_LOADING[name], value):
                raise ValueError(f"{name} and model_kwargs.{key} differ")
            loading[name] = value
        return loading | {"options": options}

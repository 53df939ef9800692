"""The `openai` backend."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from attrs import frozen

from apportion import ConfigError, Evaluator, Question, Task

from ..conversation import Prompt, split_calls, tools_of
from .options import BackendOptions
from .preparation import prepare
from .tokens import FIXED_ALLOWANCE, estimate_tokens, most_prompt_tokens


@frozen(kw_only=True)
class OpenAI(BackendOptions):
    """A model behind an OpenAI-compatible server: OpenAI, vLLM, Ollama, llama-server and others."""

    form: ClassVar[str] = "prompt"

    def prepare(self, task: Task) -> Evaluator:
        self._check_input(task.input if task.partition.render else None)
        if task.wants_text and self.mode == "score":
            raise ConfigError("A scorer needs generated text: drop the scorer, or mode: score.")
        if self.mode == "score" and any(split_calls(text)[1] for text in self._scored_texts):
            raise ConfigError("A server can score text, but not a tool call: drop mode: score.")
        return prepare(self, task)

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        """Estimates, since the model's tokenizer is on the server."""
        for prompt in prompts:
            self._check_input(prompt)
        scored = self._scored_texts if self.mode == "score" else [""]
        system = self.system or ""
        return [sum(estimate_tokens(self, p, system + text) for text in scored) for p in prompts]

    def most_tokens(self, prompt: Prompt | Question) -> tuple[int, int]:
        """Whether it generates or scores. The model's own answer is at most an allowance long."""
        texts = self._scored_texts
        if isinstance(prompt, Question):
            prompt, texts = prompt.prompt, list(filter(None, [prompt.answer, prompt.versus]))
        self._check_input(prompt)
        allowance, system = self.given_allowance or FIXED_ALLOWANCE, self.system or ""
        if self.mode == "generate":
            return most_prompt_tokens(self, prompt, system), allowance
        tokens = sum(most_prompt_tokens(self, prompt, system + text) for text in texts)
        return tokens + (0 if self.answer else allowance), max(allowance, 2)

    @property
    def _scored_texts(self) -> list[str]:
        return [self.answer or "", *([self.versus] if self.versus else [])]

    def _check_input(self, source: object) -> None:
        if isinstance(source, str):
            return
        messages = source
        if isinstance(source, Mapping):
            if unused := sorted(map(str, source.keys() - {"messages", "tools"})):
                raise ConfigError(
                    f"The openai backend cannot use {', '.join(unused)} in an input. It takes "
                    "messages and tools; other fields of a request go in the option extra_body."
                )
            if tools_of(source) and "tools" in self.extra_body:
                raise ConfigError("Both the input and extra_body have tools. Keep one of them.")
            messages = source.get("messages")
        if not isinstance(messages, list | tuple) or not all(
            isinstance(message, Mapping) and "role" in message for message in messages
        ):
            raise ConfigError("The openai backend takes text or a list of chat messages.")
        if self.chat is False:
            raise ConfigError("With chat: false, the input must be text and not messages.")

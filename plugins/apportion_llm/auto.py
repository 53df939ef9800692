"""The default backend."""

from collections.abc import Mapping
from typing import Any

from apportion import ConfigError


class Auto:
    """`function` if there is one, `openai` if there is a base_url, or else `hf`."""

    @staticmethod
    def delegate(options: Mapping[str, Any]) -> dict[str, Any]:
        if options.get("function") is not None:
            return {"kind": "function", **options}
        if options.get("base_url"):
            return {"kind": "openai", **options}
        if not options.get("model"):
            raise ConfigError(
                "Name a model: --model HuggingFaceTB/SmolLM2-135M-Instruct runs one here, and "
                "--base-url URL --model NAME calls a server. In a config, set backend.model."
            )
        return {"kind": "hf", **options}

"""Registers the backends that call language models, and the scorers of the text they generate."""

from apportion import hookimpl


@hookimpl
def apportion_backends() -> dict[str, str]:
    return {
        "auto": "apportion_llm.auto:Auto",
        "function": "apportion.payoffs.functions:FunctionBackend",
        "hf": "apportion_llm.local.backend:HuggingFace",
        "openai": "apportion_llm.served.backend:OpenAI",
    }


@hookimpl
def apportion_scorers() -> dict[str, str]:
    return {
        "auto": "apportion_llm.scorers.agreement:Agreement",
        "agreement": "apportion_llm.scorers.agreement:Agreement",
        "overlap": "apportion_llm.scorers.lexical:Overlap",
        "embedding": "apportion_llm.scorers.embedding:Embedding",
        "contains": "apportion_llm.scorers.lexical:Contains",
        "matches": "apportion_llm.scorers.lexical:Matches",
        "judge": "apportion_llm.served.judge:Judge",
    }

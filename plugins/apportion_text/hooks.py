"""Registers the text partitioners."""

from apportion import hookimpl


@hookimpl
def apportion_partitioners() -> dict[str, str]:
    return {
        "auto": "apportion_text.partitioners:Auto",
        "words": "apportion_text.partitioners:Words",
        "tokens": "apportion_text.partitioners:Tokens",
        "sentences": "apportion_text.partitioners:Sentences",
        "lines": "apportion_text.partitioners:Lines",
        "paragraphs": "apportion_text.partitioners:Paragraphs",
        "spans": "apportion_text.partitioners:Spans",
        "messages": "apportion_text.partitioners:Messages",
        "turns": "apportion_text.partitioners:Turns",
        "tools": "apportion_text.partitioners:Tools",
        "documents": "apportion_text.partitioners:Documents",
    }

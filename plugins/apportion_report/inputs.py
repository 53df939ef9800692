"""The input as the model got it: its players, its speakers, and the text that a backend adds."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from apportion import Result


class Stretch(NamedTuple):
    text: str
    player: int | None = None
    is_speaker: bool = False
    """It opens a turn of a chat, as "user: " does."""


def stretches_of(result: Result) -> Iterator[Stretch]:
    if not result.segments:
        return
    added = list(_added_by_backend(result.manifest))
    for speaker, text in added:
        yield from (Stretch(f"{speaker}: ", is_speaker=True), Stretch(f"{text}\n\n"))
    if added and not result.subject.speakers:
        yield Stretch("input: ", is_speaker=True)
    yield from _segments_cut_at_speakers(result)


def _segments_cut_at_speakers(result: Result) -> Iterator[Stretch]:
    starts = {start for start, _ in result.subject.speakers}
    edges, start = sorted(edge for lead in result.subject.speakers for edge in lead), 0
    for text, player in result.segments:
        end = start + len(text)
        inner = edges[bisect_right(edges, start) : bisect_left(edges, end)]
        for left, right in pairwise([start, *inner, end]):
            if left < right:
                yield Stretch(text[left - start : right - start], player, left in starts)
        start = end


def _added_by_backend(manifest: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The system message and the tools that a backend's options put into every prompt."""
    while "reanalysed" in manifest:
        manifest = manifest["reanalysed"]
    options = manifest.get("config", {}).get("backend", {})
    if isinstance(system := options.get("system"), str) and system:
        yield "system", system
    for extras in map(options.get, ("template_options", "extra_body")):
        if isinstance(extras, Mapping) and isinstance(tools := extras.get("tools"), list):
            yield from (("tool definition", json.dumps(tool, ensure_ascii=False)) for tool in tools)

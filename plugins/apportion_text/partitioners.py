"""The partitioners. Each takes any input that `inputs.forms` reads, unless it says otherwise."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from attrs import evolve, field, fields, frozen

from apportion import ConfigError, Partition, build

from .breaks.markdown import lines
from .breaks.sentences import sentences
from .breaks.spans import Span, Split, disjoint, paragraphs, trimmed, whole
from .breaks.words import words
from .cutting import Unit, cut
from .inputs.forms import read_input
from .inputs.options import InputOptions, listed, not_blank
from .inputs.places import edited
from .passages import Passage, Source


@frozen(kw_only=True)
class _TextPartitioner(InputOptions):
    """The options that all share. A subclass says where the players of one text lie."""

    pin: tuple[str, ...] = field(default=(), validator=not_blank)
    """Text that is never removed."""
    replacement: str | None = None
    """What stands in for an absent player. With None, it is deleted."""

    _keeps_lines: ClassVar[bool] = False
    _unit: ClassVar[Unit] = "span"
    _media_options: ClassVar[dict[str, str]] = {"image": "fixed", "audio": "fixed"}
    """Options for the partitioner `media`, which takes over an input with images or sound."""

    def partition(self, source: Any, backend: Any = None) -> Partition:
        if not isinstance(source, str) and _media().takes(source):
            return self._with_media(source, backend)
        read = read_input(source, self)
        if any(_media().takes_part(each.part) for each in read.attachments):
            return self._with_media(source, backend)
        form = "prompt" if backend is None else getattr(backend, "form", None)
        notes = [*read.notes, *read.form_notes.get(form, ())]
        return self._partition(evolve(read, notes=notes), backend)

    def replace_attachments(self, source: Any, new_part: Callable[[Any, bool], Any]) -> Any:
        """For `media`: a copy with `new_part(part, is_pinned)` for each part that is not text."""
        read = read_input(source, self)
        edits = {path: new_part(part, is_pinned) for part, path, is_pinned in read.attachments}
        return edited(read.given, edits) if edits else source

    def _with_media(self, source: Any, backend: Any) -> Partition:
        return _handed_on({"kind": "media", "text": self, **self._media_options}, source, backend)

    def _partition(self, source: Source, backend: Any) -> Partition:
        def split(passage: Passage) -> Split:
            if not passage.is_removable:
                return Split()
            is_text = passage.kind == "text"
            return self._split(passage.text, backend) if is_text else Split(whole(passage.text))

        return self._cut(source, list(map(split, source.passages)))

    def _split(self, text: str, backend: Any) -> Split:
        return Split(whole(text))

    def _stretches(self, text: str) -> Sequence[Span]:
        """The unions within one text. Players that keep their lines are parts of sentences."""
        return sentences(text, "en").spans if self._keeps_lines else paragraphs(text)

    def _cut(self, source: Source, splits: Sequence[Split]) -> Partition:
        tools = [s for p, s in zip(source.passages, splits, strict=True) if p.kind == "tool"]
        if any(tool.spans for tool in tools) and self.replacement is not None:
            raise ConfigError("A tool is either offered or not. Leave out the option replacement.")
        if not all(tool.spans for tool in tools):
            note = "The tool definitions are fixed. The partitioner tools makes them players."
            source = evolve(source, notes=[*source.notes, note])
        return cut(
            source,
            splits,
            unit=self._unit,
            pins=listed(self.pin),
            replacement=self.replacement,
            keeps_lines=self._keeps_lines,
            stretches=self._stretches,
        )


def _media() -> Any:
    return build("partitioner", "media")


def _handed_on(spec: dict[str, Any], source: Any, backend: Any) -> Partition:
    partition: Partition = build("partitioner", spec).partition(source, backend)
    return partition


@frozen(kw_only=True)
class Words(_TextPartitioner):
    """Each word, with its punctuation, is a player."""

    timestamps: Any = None
    """An aligner's, for the words of a sound. This is then the partitioner `spoken_words`."""

    _keeps_lines: ClassVar[bool] = True

    def partition(self, source: Any, backend: Any = None) -> Partition:
        if self.timestamps is None:
            return super().partition(source, backend)
        return _handed_on({"kind": "spoken_words", "timestamps": self.timestamps}, source, backend)

    def _split(self, text: str, backend: Any) -> Split:
        return Split(words(text))


@frozen(kw_only=True)
class Tokens(_TextPartitioner):
    """Each of the model's own tokens is a player."""

    _keeps_lines: ClassVar[bool] = True

    def _split(self, text: str, backend: Any) -> Split:
        if not hasattr(backend, "token_offsets"):
            raise ConfigError("This backend has no tokenizer. Use hf, or the partitioner words.")
        return Split(disjoint(backend.token_offsets(text)))


@frozen(kw_only=True)
class Sentences(_TextPartitioner):
    """Each sentence, heading, list item or table row is a player."""

    language: str = "en"
    """Whose abbreviations to know. The full stops of every script are known anyway."""

    def _split(self, text: str, backend: Any) -> Split:
        return sentences(text, self.language)


@frozen(kw_only=True)
class Lines(_TextPartitioner):
    """Each line is a player, and a heading stays while anything under it does."""

    def _split(self, text: str, backend: Any) -> Split:
        return lines(text)


@frozen(kw_only=True)
class Paragraphs(_TextPartitioner):
    """Each stretch between blank lines is a player."""

    def _split(self, text: str, backend: Any) -> Split:
        return Split(paragraphs(text))


@frozen(kw_only=True)
class Messages(_TextPartitioner):
    """Each message of a chat is a player, and so is each tool result with its call."""

    _unit: ClassVar[Unit] = "passage"

    def _partition(self, source: Source, backend: Any) -> Partition:
        if source.kind != "chat":
            name = type(self).__name__.lower()
            raise ConfigError(f"The partitioner {name} needs a list of messages, as from JSON.")
        return super()._partition(source, backend)


@frozen(kw_only=True)
class Turns(Messages):
    """Each question in a chat, with its answer and the tool calls between, is a player."""

    _unit: ClassVar[Unit] = "turn"


@frozen(kw_only=True)
class Tools(_TextPartitioner):
    """Each tool definition is a player, and the messages are fixed."""

    def _partition(self, source: Source, backend: Any) -> Partition:
        if not any(passage.kind == "tool" for passage in source.passages):
            raise ConfigError(
                'The partitioner tools needs JSON like {"messages": [...], "tools": [...]}.'
            )
        passages = [evolve(each, pinned=each.kind != "tool") for each in source.passages]
        return super()._partition(evolve(source, passages=passages), backend)


@frozen(kw_only=True)
class Documents(_TextPartitioner):
    """Each retrieved document is a player, and the question is fixed."""

    _unit: ClassVar[Unit] = "passage"

    def _partition(self, source: Source, backend: Any) -> Partition:
        if source.kind != "documents":
            raise ConfigError(
                'The partitioner documents needs JSON like {"question": ..., "documents": [...]}.'
            )
        return super()._partition(source, backend)


@frozen(kw_only=True)
class Spans(_TextPartitioner):
    """Each stretch that you mark {{like this}} is a player, and the rest is fixed."""

    open: str = field(default="{{", validator=not_blank)
    close: str = field(default="}}", validator=not_blank)

    def _partition(self, source: Source, backend: Any) -> Partition:
        passages, splits = [], []
        for passage in source.passages:
            spans: list[Span] = []
            if passage.kind in ("text", "title"):
                text, spans = self._unmark(passage.text)
                passage = evolve(passage, text=text, kind="text", follows=())
            passages.append(passage)
            splits.append(Split(spans))
        if not any(split.spans for split in splits):
            raise ConfigError(f"Nothing in the input is marked {self.open}like this{self.close}.")
        return self._cut(evolve(source, passages=passages), splits)

    def _unmark(self, text: str) -> tuple[str, list[Span]]:
        kept: list[str] = []
        spans, length, position = [], 0, 0
        while (start := text.find(self.open, position)) >= 0:
            end = text.find(self.close, start + len(self.open))
            inside = text[start + len(self.open) : end]
            if end < 0 or self.open in inside:
                raise ConfigError(f"The mark at {text[start : start + 30]!r} is not closed.")
            kept += text[position:start], inside
            length += start - position + len(inside)
            spans.append((length - len(inside), length))
            position = end + len(self.close)
        clean = "".join(kept) + text[position:]
        return clean, trimmed(clean, spans)


@frozen(kw_only=True)
class Auto(_TextPartitioner):
    """Messages, documents, words or sentences, by the input; superpixels; windows of sound."""

    max_words: int = 40
    """Past this many words, a text of several sentences is split into those."""

    _media_options: ClassVar[dict[str, str]] = {}

    def _partition(self, source: Source, backend: Any) -> Partition:
        options = {option.name: getattr(self, option.name) for option in fields(_TextPartitioner)}

        def split_by(kind: type[_TextPartitioner]) -> Partition:
            return kind(**options)._partition(source, backend)

        texts = [each.text for each in source.passages if each.is_removable and each.text.strip()]
        if len(texts) > 1 and source.kind != "text":
            return split_by(Messages if source.kind == "chat" else Documents)
        if not texts and any(passage.kind == "tool" for passage in source.passages):
            return split_by(Tools)
        # Counting runs between spaces spares a long text from being laid out twice.
        may_be_short = self.pin or sum(len(text.split()) for text in texts) <= self.max_words
        by_words = split_by(Words) if may_be_short else None
        if by_words and len(by_words.players) <= self.max_words:
            return by_words
        by_sentences = split_by(Sentences)
        return by_sentences if len(by_sentences.players) > 1 else by_words or split_by(Words)

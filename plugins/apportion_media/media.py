"""The partitioner of any input that has images or sound."""

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from apportion import ConfigError, Partition, build

from .clips import Kind
from .inputs import is_clip
from .partitioners import ClipPartitioner
from .parts import Part
from .together import Choices, partition


def _shown(choice: Any) -> Any:
    return choice if isinstance(choice, str | Mapping) else repr(choice)


_CHOICE = {"public": _shown}


@frozen(kw_only=True)
class Media:
    """The text, images and sound of an input are all players, each part split or whole."""

    text: Any = field(default="auto", metadata=_CHOICE)
    """Each of these three is a partitioner, "whole" for a player a part, or "fixed"."""
    image: Any = field(default="superpixels", metadata=_CHOICE)
    audio: Any = field(default="windows", metadata=_CHOICE)
    fetch: bool = False
    """Whether addresses and file names in the input's text may be read."""

    @staticmethod
    def takes(source: Any) -> bool:
        """For the partitioners of text, which hand a lone image or sound on."""
        return is_clip(source)

    @staticmethod
    def takes_part(part: Any) -> bool:
        """They also hand on a chat with such a content part."""
        return Part.of(part) is not None

    def partition(self, source: Any, backend: Any = None) -> Partition:
        clips: dict[Kind, Any] = {
            "image": _chosen(self.image, "image"),
            "audio": _chosen(self.audio, "audio"),
        }
        return partition(source, backend, Choices(clips, self.text, self.fetch))


def _chosen(spec: Any, kind: Kind) -> Any:
    if spec in ("whole", "fixed"):
        return spec
    partitioner = build("partitioner", spec)
    if not isinstance(partitioner, ClipPartitioner) or partitioner.kind != kind:
        raise ConfigError(f"The option {kind} must be whole, fixed or a partitioner of that kind.")
    return partitioner

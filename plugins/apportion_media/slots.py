"""Takes the images and sounds out of a chat while its text is split, and puts them back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from apportion import SLOT, build

from .parts import Part, fields_of, with_fields

_CONTENT = ("content", "parts", "blocks", "output")
_MAY_GO = ("user", "system", "developer")


class Slot(NamedTuple):
    part: Part
    is_pinned: bool


def with_slots(chat: Any, text_partitioner: Any) -> tuple[Any, dict[str, Slot]]:
    """A copy with a slot in place of each image and sound, and those slots by name.

    The reader of chats finds the parts, so JSON in a tool's call is never taken for one.
    """
    found: list[tuple[dict[str, str], Slot]] = []

    def slot(item: Any, is_pinned: bool) -> Any:
        if not (part := Part.of(item)):
            return item
        # It is named once all are counted.
        found.append((stand_in := {"type": SLOT}, Slot(part, is_pinned)))
        return stand_in

    if not hasattr(text_partitioner, "replace_attachments"):  # another plugin's
        text_partitioner = build("partitioner", "auto")
    slotted = text_partitioner.replace_attachments(chat, slot)
    for kind in ("image", "audio"):
        of_kind = [stand_in for stand_in, each in found if each.part.kind == kind]
        for number, stand_in in enumerate(of_kind, 1):
            stand_in["name"] = f"{kind} {number}" if len(of_kind) > 1 else kind
    return slotted, {stand_in["name"]: each for stand_in, each in found}


def filled(value: Any, part_for: Callable[[str], Any]) -> Any:
    """A copy with `part_for(name)` in each slot. None removes the part.

    A message that is left with nothing goes too, unless a tool's call needs it.
    """
    if type(value) in (list, tuple):
        pairs = ((old, filled(old, part_for)) for old in value)
        return type(value)(new for old, new in pairs if new is not None or old is None)
    fields = fields_of(value)
    if fields.get("type") == SLOT:
        return part_for(fields["name"])
    keys = fields if isinstance(value, Mapping) else fields.keys() & {*_CONTENT, "messages"}
    new = {key: filled(fields[key], part_for) for key in keys}
    emptied = [
        key for key in _CONTENT if type(new.get(key)) is list and not new[key] and fields[key]
    ]
    if emptied and fields.get("role") in _MAY_GO:
        return None
    new |= {key: "" for key in emptied if key in ("content", "output")}
    return with_fields(value, new) if new else value

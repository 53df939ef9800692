"""Pairs each tool call with its result."""

from collections.abc import Sequence

from attrs import define, field

from .parts import Call, Message, Result, walk


@define
class Pairs:
    call_of: dict[Result, Call] = field(factory=dict)
    result_of: dict[Call, Result] = field(factory=dict)
    original_of: dict[Call, Call] = field(factory=dict)
    """For a second record of one call in one message, as LangChain keeps."""
    id_of: dict[Call, str] = field(factory=dict)
    """Its own id, or one made up for a form that has none."""


def pair_calls(messages: Sequence[Message]) -> Pairs:
    """By id; or where there are no ids, by name or else in order. The latest turn comes first."""
    pairs = Pairs()
    earlier: list[Call] = []
    for message in messages:
        made: list[Call] = []
        waiting: list[Call] = []
        for part in walk([message]):
            if isinstance(part, Result) and (call := _answered(part, waiting + earlier)):
                (waiting if call in waiting else earlier).remove(call)
                pairs.call_of[part], pairs.result_of[call] = call, part
            elif isinstance(part, Call) and (original := _original(part, made)):
                pairs.original_of[part] = original
            elif isinstance(part, Call):
                # Mistral's templates want nine letters and digits.
                pairs.id_of[part] = part.id or f"call{len(pairs.id_of):05}"
                waiting.append(part)
                made.append(part)
        earlier[:0] = waiting
    return pairs


def _answered(result: Result, waiting: Sequence[Call]) -> Call | None:
    if same_id := [call for call in waiting if call.id and call.id == result.call_id]:
        return same_id[0]
    unsure = [call for call in waiting if not call.id or not result.call_id]
    return next((call for call in unsure if call.name == result.name), next(iter(unsure), None))


def _original(call: Call, made: Sequence[Call]) -> Call | None:
    """The same call in another list of its message."""
    elsewhere = (other for other in made if other.at[:-1] != call.at[:-1])
    return next((o for o in elsewhere if o.name == call.name and call.id in (o.id, None)), None)

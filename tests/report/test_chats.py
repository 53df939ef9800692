"""A chat is shown as the model got it, on the page and in the terminal."""

import pytest
from attrs import frozen

import apportion
from report.test_browser import styles, token

CALL = {"id": "c", "function": {"name": "get_weather", "arguments": '{"city": "Lisbon"}'}}
CHAT = [
    {"role": "system", "content": "Answer like this.\n\nuser: 2 + 2?\nassistant: 4."},
    {"role": "user", "content": "How warm is it?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL | {"type": "function"}]},
    {"role": "tool", "tool_call_id": "c", "content": "17 degrees"},
]


@frozen
class Model:
    system: str | None = None
    template_options: dict | None = None

    def prepare(self, task):
        def replies(chats):
            return [[float(word in str(chat)) for word in ("warm", "Lisbon")] for chat in chats]

        parts = ["Warm in", " Lisbon"]
        return apportion.Evaluator(replies, fingerprint="model", answer="".join(parts), parts=parts)


def explained(source=CHAT, settings=None, **options):
    result = apportion.explain(source, {"backend": Model(**options), "explanation": settings or {}})
    return apportion.Result.from_json(result.to_json())


def test_a_call_lights_up_with_the_result_that_it_leaves_with(show):
    result = explained()
    page = show(result)
    token(page, 1).click()
    marks = zip(page.locator("[data-player]").all_inner_texts(), styles(page, "--v"), strict=True)
    call = 'get_weather({"city": "Lisbon"})'
    assert [text for text, tint in marks if float(tint)] == [call, "17 degrees"]
    assert f"\nassistant: {call}\n" in repr(result)


@pytest.mark.parametrize("how", ["run", "reanalysed", "refined"])
def test_only_real_turns_look_like_turns_and_all_fixed_text_is_shown(show, how):
    settings = {"refine": ["words"]} if how == "refined" else {}
    tools = {"tools": [{"name": "search"}]}
    result = explained(CHAT, settings, system="Be brief.", template_options=tools)
    if how == "reanalysed":
        result = apportion.reanalyse(result.manifest["run"], aggregator="banzhaf")
    result = result.refined or result
    speakers = ["system", "tool definition", "system", "user", "assistant", "tool get_weather"]
    page = show(result)
    assert page.locator(".ap-speaker").all_text_contents() == [f"{each}: " for each in speakers]
    assert page.locator(".ap-input").text_content().startswith("system: Be brief.")
    assert page.get_by_text("grey text is fixed").is_visible()
    lines = repr(result).partition("system: Be brief.")[2].partition("\n#")[0].splitlines()
    assert [line.partition(":")[0] for line in lines if line[:1].strip()] == speakers[1:]


def test_plain_text_has_no_turns_and_a_message_of_several_parts_is_one(show):
    parts = [{"type": "text", "text": text} for text in ("warm", "Lisbon")]
    page = show(explained([{"role": "user", "content": parts}] * 2))
    assert page.locator(".ap-speaker").count() == 2
    assert not show(explained("user: warm\nassistant: Lisbon")).locator(".ap-speaker").count()


def test_a_speaker_does_not_turn_an_arabic_message_left_to_right(show):
    page = show(explained([{"role": "user", "content": "ما اسم النهر"}]))
    assert page.locator('[data-player="2"]').bounding_box()["x"] > 640

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from openai.types.chat import ChatCompletionMessage

import apportion
from apportion_llm.conversation import alternating, answer_text, split_calls, split_reasoning

CALL = {"name": "weather", "arguments": {"city": "Lisboa é"}}
TEXT = 'weather({"city": "Lisboa é"})'


@settings(derandomize=True, deadline=None)
@given(st.booleans(), st.lists(st.sampled_from(["user", "assistant"]), max_size=6))
def test_turns_alternate_and_keep_all_their_text(has_system, roles):
    roles = ["system"] * has_system + roles
    turns = alternating([{"role": r, "content": str(at)} for at, r in enumerate(roles)])
    spoken = [turn["role"] for turn in turns[has_system:]]

    assert spoken == (["user", "assistant"] * 4)[: len(spoken)] != []
    assert " ".join(t["content"] for t in turns).split() == [str(at) for at in range(len(roles))]


def test_turns_with_parts_or_calls_are_joined_too():
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    chat = [
        {"role": "user", "content": "Look."},
        {"role": "user", "content": [image]},
        {"role": "assistant", "content": "Wait."},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
    ]
    assert alternating(chat) == [
        {"role": "user", "content": [{"type": "text", "text": "Look."}, image]},
        {"role": "assistant", "content": "Wait.", "tool_calls": [CALL]},
    ]


@pytest.mark.parametrize(
    "answer",
    [
        TEXT,
        CALL,
        [CALL],
        {"type": "function", "function": {**CALL, "arguments": '{"city": "Lisboa é"}'}},
        {"role": "assistant", "content": None, "tool_calls": [{"function": CALL}]},
        {"type": "tool_use", "name": "weather", "input": CALL["arguments"]},
        {"type": "tool_call", "name": "weather", "args": CALL["arguments"]},
        {"functionCall": {"name": "weather", "args": CALL["arguments"]}},
        {"role": "assistant", "content": None, "function_call": CALL},
    ],
)
def test_a_call_in_any_form_is_one_text(answer):
    assert answer_text(answer) == TEXT


SAID = {"type": "text", "text": "Wait."}
USE = {"type": "tool_use", "id": "a", "name": "weather", "input": CALL["arguments"]}
ARGS = {"name": "weather", "args": CALL["arguments"]}
SENT = {"name": "weather", "arguments": '{"city": "Lisboa é"}'}


@pytest.mark.parametrize(
    "reply",
    [
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, SAID, USE]},
        {
            "role": "model",
            "parts": [{"text": "Hm.", "thought": True}, SAID, {"functionCall": ARGS}],
        },
        [{"type": "reasoning"}, {"role": "assistant", "content": [SAID]}, SENT],
        AIMessage([SAID, USE], tool_calls=[{"id": "a", **ARGS}]),
        ChatCompletionMessage(
            role="assistant",
            content="Wait.",
            tool_calls=[{"id": "a", "type": "function", "function": SENT}],
        ),
    ],
)
def test_a_logged_reply_can_be_the_answer(reply, server):
    assert apportion.build("backend", server.config(answer=reply)["backend"]).answer == (
        f"Wait.\n{TEXT}"
    )


@pytest.mark.parametrize("indent", [None, 2])
def test_calls_are_found_among_words(indent):
    call = f"weather({json.dumps(CALL['arguments'], indent=indent)})"
    words, calls = split_calls(f"Let me look.\n{call}\nclock()")
    assert (words, calls) == ("Let me look.", [tuple(CALL.values()), ("clock", {})])


@pytest.mark.parametrize("text", ["f(x) = 2", "Use weather({}) here", "weather({city})", "f({}) !"])
def test_other_text_is_no_call(text):
    assert split_calls(text) == (text, [])


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>Hm.</think>\n\nParis", "Hm.", "Paris"),
        ("Hm.</think>Paris", "Hm.", "Paris"),
        ("\n<think>Hm, so", "Hm, so", ""),
        (" Paris", "", " Paris"),
    ],
)
def test_reasoning_is_told_from_the_answer(text, reasoning, answer):
    assert split_reasoning(text) == (reasoning, answer)

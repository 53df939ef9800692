"""One conversation in each form that people log it in."""

import copy
import json
import re

import numpy as np
import pytest
from langchain_core import load, messages, prompt_values
from langchain_core.tools import tool as langchain_tool
from llama_index.core.base.llms import types as llama
from openai.types.chat import ChatCompletionMessage

import apportion
from apportion import ConfigError
from apportion.testing import check_partitioner
from text_inputs import shown_as, split, without

SYSTEM, ASK, FOUND, SAID, NEXT = "Be brief.", "Weather?", "17 degrees", "It is mild.", "A coat?"
CITY = {"city": "Lisbon"}
ARGUMENTS = json.dumps(CITY)
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"name": "get_weather", "description": "The weather now.", "parameters": SCHEMA}
CLOCK = {"name": "get_time", "description": "The time now.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": tool} for tool in (WEATHER, CLOCK)]
FUNCTION = {"name": "get_weather", "arguments": ARGUMENTS}
CALL = {"id": "c1", "type": "function", "function": FUNCTION}


def says(role, content, **more):
    return {"role": role, "content": content, **more}


def gemini(role, **part):
    return {"role": role, "parts": [part]}


def langchain(kind, content, **more):
    return {"type": kind, "content": content, "additional_kwargs": {}, "name": None, **more}


OPENAI = [
    says("system", SYSTEM),
    says("user", ASK),
    says("assistant", None, tool_calls=[CALL]),
    says("tool", FOUND, tool_call_id="c1"),
    says("assistant", SAID),
    says("user", NEXT),
]
USE = {"type": "tool_use", "id": "c1", "name": "get_weather", "input": CITY}
LANGCHAIN = [
    langchain("system", SYSTEM),
    langchain("human", ASK),
    langchain(
        "ai",
        [USE],
        tool_calls=[{"name": "get_weather", "args": CITY, "id": "c1", "type": "tool_call"}],
        additional_kwargs={"tool_calls": [CALL]},
    ),
    langchain("tool", FOUND, tool_call_id="c1", status="success"),
    langchain("ai", SAID, tool_calls=[], invalid_tool_calls=[]),
    langchain("human", NEXT),
]
VERCEL = {"toolCallId": "c1", "toolName": "get_weather"}
LLAMA_CALL = llama.ToolCallBlock(tool_call_id="c1", tool_name="get_weather", tool_kwargs=CITY)
LLAMAINDEX = [
    *(llama.ChatMessage(**each) for each in OPENAI[:2]),
    llama.ChatMessage(role="assistant", blocks=[llama.ThinkingBlock(content="Hm."), LLAMA_CALL]),
    llama.ChatMessage(role="tool", content=FOUND, additional_kwargs={"tool_call_id": "c1"}),
    *(llama.ChatMessage(**each) for each in OPENAI[4:]),
]
# Each is a request, and the key of its conversation, in which the call is the fourth from the end.
FORMS = {
    "chat completions": {"model": "m", "temperature": 0, "tools": TOOLS, "messages": OPENAI},
    "an SDK's message": {
        "tools": TOOLS,
        "messages": [*OPENAI[:2], ChatCompletionMessage(**OPENAI[2]), *OPENAI[3:]],
    },
    "function_call": {
        "functions": [WEATHER, CLOCK],
        "function_call": "auto",
        "messages": [
            *OPENAI[:2],
            says("assistant", None, function_call=FUNCTION),
            says("function", FOUND, name="get_weather"),
            *OPENAI[4:],
        ],
    },
    "Responses": {
        "instructions": SYSTEM,
        "tools": [{"type": "function", **tool} for tool in (WEATHER, CLOCK)],
        "input": [
            says("user", [{"type": "input_text", "text": ASK}]),
            {"type": "function_call", "id": "fc_1", "call_id": "c1", **FUNCTION},
            {"type": "function_call_output", "call_id": "c1", "output": FOUND},
            says("assistant", [{"type": "output_text", "text": SAID}], type="message", id="m1"),
            says("user", NEXT),
        ],
    },
    "Anthropic": {
        "max_tokens": 9,
        "system": [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}],
        "tools": [
            {"name": tool["name"], "description": tool["description"], "input_schema": SCHEMA}
            for tool in (WEATHER, CLOCK)
        ],
        "messages": [
            says("user", ASK),
            says("assistant", [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, USE]),
            says("user", [{"type": "tool_result", "tool_use_id": "c1", "content": FOUND}]),
            says("assistant", [{"type": "text", "text": SAID}]),
            says("user", NEXT),
        ],
    },
    "Gemini": {
        "systemInstruction": {"parts": [{"text": SYSTEM}]},
        "generationConfig": {"maxOutputTokens": 9},
        "tools": [
            {"functionDeclarations": [WEATHER, CLOCK | {"parameters": SCHEMA | {"type": "OBJECT"}}]}
        ],
        "contents": [
            {"parts": [{"text": ASK}]},
            gemini("model", functionCall={"name": "get_weather", "args": CITY}),
            gemini("user", functionResponse={"name": "get_weather", "response": {"output": FOUND}}),
            gemini("model", text=SAID),
            gemini("user", text=NEXT),
        ],
    },
    "Bedrock": {
        "modelId": "m",
        "system": [{"text": SYSTEM}],
        "tools": TOOLS,
        "messages": [
            says("user", [{"text": ASK}]),
            says(
                "assistant",
                [{"toolUse": {"toolUseId": "c1", "name": "get_weather", "input": CITY}}],
            ),
            says("user", [{"toolResult": {"toolUseId": "c1", "content": [{"text": FOUND}]}}]),
            *OPENAI[4:],
        ],
    },
    "Vercel's AI SDK": {
        "tools": TOOLS,
        "messages": [
            *OPENAI[:2],
            says("assistant", [{"type": "tool-call", **VERCEL, "input": CITY}]),
            says(
                "tool",
                [{"type": "tool-result", **VERCEL, "output": {"type": "text", "value": FOUND}}],
            ),
            *OPENAI[4:],
        ],
    },
    "LlamaIndex's objects": {"tools": TOOLS, "messages": LLAMAINDEX},
    "LlamaIndex's dumps": {
        "tools": TOOLS,
        "messages": [each.model_dump(mode="json") for each in LLAMAINDEX],
    },
    "roles with capitals": {
        "tools": TOOLS,
        "messages": [each | {"role": each["role"].title()} for each in OPENAI],
    },
    "ShareGPT": {
        "system": SYSTEM,
        "tools": json.dumps([WEATHER, CLOCK]),
        "conversations": [
            {"from": "human", "value": ASK},
            {"from": "function_call", "value": json.dumps(FUNCTION | {"arguments": CITY})},
            {"from": "observation", "value": FOUND},
            {"from": "gpt", "value": SAID},
            {"from": "human", "value": NEXT},
        ],
    },
    "LangChain's model_dump": {"tools": TOOLS, "messages": LANGCHAIN},
    "LangChain's messages_to_dict": {
        "tools": TOOLS,
        "messages": [{"type": each["type"], "data": each} for each in LANGCHAIN],
    },
    "LangChain's dumpd": {
        "tools": TOOLS,
        "messages": [
            {"lc": 1, "type": "constructor", "id": [f"{each['type']}Message"], "kwargs": each}
            for each in LANGCHAIN
        ],
    },
}
each_form = pytest.mark.parametrize("request_", FORMS.values(), ids=FORMS)


def canonical(prompt):
    """Some forms have no ids, and Gemini's results are objects."""
    text = json.dumps(prompt).replace("call00000", "c1")
    return json.loads(text.replace(json.dumps(json.dumps({"output": FOUND})), json.dumps(FOUND)))


@each_form
def test_every_form_has_the_same_players_and_prompts(request_):
    partition = split("auto", request_)
    assert partition.players == (
        f"user: {ASK}",
        f"tool get_weather: {FOUND}",
        f"assistant: {SAID}",
        f"user: {NEXT}",
    )
    positions = [[1], [2, 3], [4], [5]]
    for mask in apportion.all_coalitions(4):
        kept = [OPENAI[at] for player in mask.nonzero()[0] for at in positions[player]]
        expected = {"messages": [OPENAI[0], *kept], "tools": TOOLS}
        assert canonical(partition.forms["prompt"](mask)) == expected


@each_form
def test_a_coalition_is_in_the_form_that_was_given(request_):
    before, partition = copy.deepcopy(request_), split("messages", request_)
    *_, key = request_
    assert without(partition) == request_
    assert without(partition, 1) == request_ | {key: request_[key][:-4] + request_[key][-2:]}
    assert f"get_weather({ARGUMENTS})" in "\n".join(shown_as(partition, 1)).splitlines()
    by_words = split("words", request_)
    shortened = without(by_words, by_words.players.index("17"))
    assert repr(shortened) == repr(request_).replace(FOUND, "degrees")
    assert request_ == before


@each_form
def test_turns_and_tools(request_):
    turns, tools = split("turns", request_), split("tools", request_)
    assert turns.players[1:] == (f"user: {NEXT}",)
    assert without(turns, 0, form="prompt")["messages"] == [OPENAI[0], OPENAI[-1]]
    assert tools.players == ("get_weather", "get_time")
    assert canonical(without(tools, 1, form="prompt")) == {"messages": OPENAI, "tools": TOOLS[:1]}
    assert split("tools", without(tools, 0)).players == ("get_time",)
    assert "get_time" not in repr(without(tools, 0, 1))
    assert any("tool definitions are fixed" in note for note in turns.notes)


@pytest.mark.parametrize("kind", ["messages", "turns", "tools", "lines"])
def test_the_partitioners_contract(kind):
    check_partitioner(kind, FORMS["Anthropic"])


@pytest.mark.parametrize("kind", ["lines", "turns", "auto"])
def test_tools_as_players_beside_the_text(kind):
    partition = split(kind, {"messages": OPENAI[:1], "tools": TOOLS}, pin_roles=[], pin_tools=False)
    assert len(partition.players) == 3
    assert without(partition, 0, 2) == {"messages": [], "tools": TOOLS[1:]}
    with pytest.raises(ConfigError, match="replacement"):
        split(kind, FORMS["Gemini"], pin_tools=False, replacement="...")


def test_langchains_own_objects():
    chat = messages.convert_to_messages([*OPENAI[:4], ("ai", SAID), ("human", NEXT)])
    chat[2].content = "Let me look."
    for given in (chat, [*chat[:4], ("ai", SAID), ("human", NEXT)]):
        partition = split("auto", given)
        assert without(partition, 1, form="prompt") == OPENAI
        assert without(partition, 2)[2] == messages.AIMessage("Let me look.")
        assert without(partition, 1)[2] == messages.AIMessage("", tool_calls=chat[2].tool_calls)
        assert chat[2].tool_calls and chat[2].content


def test_what_langchain_wraps_a_chat_in():
    chat = messages.convert_to_messages(OPENAI)
    chat[4] = messages.AIMessageChunk(SAID, chunk_position="last")
    value = prompt_values.ChatPromptValue(messages=chat)
    for given in (value, load.dumpd(value), {"messages": [load.dumpd(chat)]}):
        assert without(split("auto", given), form="prompt") == OPENAI
    assert without(split("auto", prompt_values.StringPromptValue(text=NEXT)), 0) == "coat?"


def test_a_tools_parameters_are_never_lost():
    @langchain_tool
    def get_weather(city: str):
        """The weather now."""

    request = {"messages": OPENAI, "tools": [get_weather]}
    partition = split("tools", request)
    [sent] = without(partition, form="prompt")["tools"]
    assert sent["function"] == WEATHER | {"parameters": SCHEMA | {"required": ["city"]}}
    assert without(partition)["tools"][0] is get_weather
    unknown = split("tools", request | {"tools": [{"name": "get_weather", "schema": SCHEMA}]})
    with pytest.raises(ConfigError, match="schema in the tool get_weather"):
        without(unknown, form="prompt")


@pytest.mark.parametrize(
    "reply",
    [
        ChatCompletionMessage(role="assistant", refusal=SAID).model_dump(),
        says("assistant", [{"type": "refusal", "refusal": SAID}]),
        says("assistant", [{"type": "text", "text": SAID}], type="message", id="m", model="m")
        | {"stop_reason": "end_turn", "stop_sequence": None, "usage": {"input_tokens": 9}},
    ],
)
def test_a_reply_that_was_logged_whole(reply):
    assert without(split("auto", [OPENAI[1], reply, OPENAI[5]]), 0, form="prompt") == OPENAI[4:]


def test_lists_as_pandas_reads_them_from_parquet():
    rows = [each | {"tool_calls": np.array(each.get("tool_calls", []), object)} for each in OPENAI]
    partition = split("auto", {"messages": np.array(rows), "tools": np.array(TOOLS)})
    sent = json.loads(json.dumps(without(partition, 0, form="prompt")))
    assert sent["messages"][1:3] == [OPENAI[2], OPENAI[3] | {"tool_calls": []}]
    assert sent["tools"] == TOOLS


@pytest.mark.parametrize(
    "found",
    [
        [{"type": "file", "name": "a.txt", "url": "u"}],
        [{"type": "document", "source": "a.pdf", "text": FOUND}],
        [{"type": "context", "text": FOUND, "page": 3}],
        {"type": "celsius", "value": 17},
    ],
)
def test_a_tools_own_json_is_not_taken_for_content_parts(found):
    items = [
        {"type": "function_call", "call_id": "c1", **FUNCTION},
        {"type": "function_call_output", "call_id": "c1", "output": found},
    ]
    assert json.loads(without(split("auto", items), form="prompt")[1]["content"]) == found


def test_a_turn_of_very_many_calls():
    calls = [{"type": "function_call", "call_id": str(at), **FUNCTION} for at in range(600)]
    outputs = [
        {"type": "function_call_output", "call_id": c["call_id"], "output": "ok"} for c in calls
    ]
    assert without(split("auto", calls + outputs), 0) == calls[1:] + outputs[1:]


def test_parallel_calls_and_their_reasoning_in_responses_items():
    items = [
        says("user", ASK),
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "function_call", "call_id": "c1", **FUNCTION},
        {"type": "custom_tool_call", "call_id": "c2", "name": "run", "input": "date"},
        {"type": "custom_tool_call_output", "call_id": "c2", "output": ""},
        {"type": "function_call_output", "call_id": "c1", "output": FOUND},
    ]
    partition = split("auto", items)
    assert partition.players[1:] == ("tool run: (no output)", f"tool get_weather: {FOUND}")
    assert [len(m.get("tool_calls", ())) for m in without(partition, form="prompt")] == [0, 2, 0, 0]
    assert without(partition) == items
    assert without(partition, 1) == [*items[:3], items[5]]
    assert without(partition, 2) == [*items[:2], *items[3:5]]
    assert without(partition, 1, 2) == items[:1]
    assert "earlier reasoning" in partition.notes[0]


def test_results_without_ids_pair_by_name_and_go_whole():
    calls = [{"functionCall": {"name": name, "args": {}}} for name in ("a", "b")]
    answers = [{"functionResponse": {"name": n, "response": {"x": 1, "y": "p q"}}} for n in "ba"]
    chat = [{"role": "model", "parts": calls}, {"role": "user", "parts": answers}]
    assert without(split("words", chat), 0) == [
        {"role": "model", "parts": calls[:1]},
        {"role": "user", "parts": answers[1:]},
    ]


def test_a_servers_own_tool_and_documents_in_anthropics_blocks():
    source = {"type": "text", "media_type": "text/plain", "data": "It closed. Birds came."}
    document = {"type": "document", "title": "The mill", "source": source}
    search = USE | {"type": "server_tool_use", "name": "web_search"}
    found = {"type": "web_search_tool_result", "tool_use_id": "c1", "content": [{"url": "u"}]}
    said = {"type": "text", "text": SAID}
    chat = [says("user", [document]), says("assistant", [search, found, said]), says("user", NEXT)]
    partition = split("sentences", chat)
    assert without(partition, 0, 1, 2) == [says("assistant", [said]), chat[2]]
    prompt = without(partition, 0, form="prompt")
    assert [each["role"] for each in prompt] == ["user", "assistant", "tool", "assistant", "user"]
    assert prompt[0]["content"] == "The mill\nBirds came."


def test_the_start_of_the_reply_stays():
    chat = [says("user", "Say it"), says("assistant", "It is")]
    partition = split("auto", chat)
    assert partition.players == ("Say", "it")
    assert without(partition, 0, 1) == chat[1:]
    assert "start of the reply" in partition.notes[0]
    assert without(split("messages", chat, pin_reply=False), 1) == [chat[0], says("assistant", "")]


def test_a_last_call_is_no_start_of_a_reply():
    item = {"type": "mcp_call", "id": "c1", **FUNCTION, "output": FOUND}
    partition = split("auto", [OPENAI[1], item])
    assert without(partition, form="prompt") == OPENAI[1:4]
    assert without(partition, 1) == without(partition, 1, form="prompt") == OPENAI[1:2]


PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}


@pytest.mark.parametrize(
    "image",
    [
        PICTURE,
        {"type": "input_image", "image_url": "data:image/png;base64,AA=="},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}},
        {"inline_data": {"mime_type": "image/png", "data": b"\0"}},
    ],
)
def test_an_image_is_named_as_fixed(image):
    partition = split("words", [says("user", [image, {"type": "text", "text": "What?"}])])
    assert without(partition, 0) == [says("user", [image])]
    assert without(partition, 0, form="prompt") == [says("user", [PICTURE])]
    assert re.search("fixed.*image", partition.notes[0])
    assert "[image]" in shown_as(partition, None)[0]


@pytest.mark.parametrize(
    ("source", "prompt"),
    [
        ({"instruction": "To French.", "input": "Good day"}, "French.\nGood day"),
        ({"model": "m", "prompt": "To French.", "max_tokens": 3}, "French."),
        ({"system": SYSTEM, "input": "To French."}, [OPENAI[0], says("user", "French.")]),
        ({"contents": ["To French."]}, [says("user", "French.")]),
        ({"custom_id": "1", "body": {"messages": [says("user", "To it")]}}, [says("user", "it")]),
        ({"text": "To do", "text_pair": "a b"}, {"text": "do", "text_pair": "a b"}),
    ],
)
def test_texts_under_keys(source, prompt):
    partition = split("auto", source)
    assert without(partition, 0, form="prompt") == prompt
    assert repr(without(partition, 0)) == repr(source).replace("To ", "")


def test_a_top_level_system_prompt_can_be_the_players():
    request = {"system": "# Tone\nBe kind\nBe brief", "messages": [says("user", ASK)]}
    partition = split("lines", request, pin_roles=["user"])
    assert without(partition, 0) == request | {"system": "# Tone\nBe brief"}
    assert without(partition, 0, 1) == {"messages": request["messages"]}


def test_settings_are_named_in_a_note():
    request = {"model": "m", "temperature": 0, "messages": OPENAI}
    assert "model, temperature" in split("auto", request).notes[0]
    assert not any("model" in note for note in apportion.explain(request, {"backend": len}).notes)


@pytest.mark.parametrize(
    ("more", "name"),
    [
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"previous_response_id": "r"}, "previous_response_id"),
        ({"config": {"cachedContent": "c"}}, "cachedContent"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"messages": [{"type": "item_reference", "id": "m"}, OPENAI[1]]}, "item_reference"),
        ({"messages": [{"from": "human", "value": ASK, "hint": "x"}]}, "hint in message 1"),
        ({"messages": [says("user", ASK, images=["AA=="])]}, "the part images"),
    ],
)
def test_what_only_the_users_own_function_can_use(more, name):
    request = {"model": "m", "messages": OPENAI} | more
    partition = split("auto", request)
    assert without(partition) == request
    with pytest.raises(ConfigError, match=name):
        without(partition, form="prompt")


@pytest.mark.parametrize(
    ("kind", "source", "message"),
    [
        ("auto", {"messages": OPENAI, "documents": ["a"]}, "key 'documents'"),
        ("auto", {"messages": OPENAI, "prompt": "a"}, "key 'prompt'"),
        ("auto", {"instruction": "a", "output": "b"}, "key 'output'"),
        ("auto", {"text": "a", "text_pair": "b", "label": 1}, "'label'"),
        ("auto", {"text": "a", "text_pair": 1}, "both be text"),
        ("auto", {"messages": "a"}, "list of messages"),
        ("auto", {"messages": OPENAI, "system": 3}, "system must be text"),
        ("auto", {"messages": OPENAI, "tools": "a, b"}, "not JSON"),
        ("auto", {"messages": OPENAI, "tools": [len]}, "Tool 1"),
        ("auto", {"conversations": [{"from": "function_call", "value": "f()"}]}, "one call"),
        ("auto", [OPENAI[1], "a"], "Message 2"),
        ("auto", OPENAI[1], "Put it in a list"),
        ("auto", {"turns": []}, "'turns'"),
        ("tools", OPENAI, "needs JSON"),
        ("turns", "a", "turns needs a list"),
    ],
)
def test_logs_that_cannot_be_read(kind, source, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        split(kind, source)


def test_an_input_that_holds_itself():
    result = {"type": "tool_result"}
    result["content"] = {"again": result}
    with pytest.raises(ConfigError, match="holds itself"):
        split("auto", [says("user", [result])])

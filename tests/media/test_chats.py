"""Text, images and sound as the players of one chat."""

import copy
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import apportion
from apportion import ConfigError
from apportion.cli.main import main
from apportion_media.image import Picture
from media.clips import (
    asking,
    audio_part,
    decoded,
    encoded,
    image_part,
    noise,
    png,
    split,
    tone,
    without,
)
from served.mock_server import MockServer, chat_reply

HALVES = {"kind": "patches", "grid": [1, 2], "fill": 0}
CHAT = asking(image_part(noise()), "Is it loud?", audio_part(tone()))


def test_each_modality_gets_its_share():
    def payoff(messages):
        parts = {part["type"]: part for part in messages[0]["content"]}
        loud = "loud" in parts.get("text", {}).get("text", "")
        seen, heard = decoded(parts["image_url"]), decoded(parts["input_audio"])
        return loud + 2 * seen.any(2).mean() + 4 * heard[5000:].any()

    partitioner = {"kind": "media", "image": HALVES, "audio": {"kind": "windows", "seconds": 0.5}}
    before = copy.deepcopy(CHAT)
    result = apportion.explain(
        CHAT, {"backend": payoff, "explanation": {"partitioner": partitioner}}
    )
    assert result.players[2:4] == ("loud?", "image, row 1, column 1")
    assert result.values == pytest.approx([0, 0, 1, 1, 1, 0, 4])
    assert result.totals == pytest.approx({"text": 1, "image": 2, "audio": 4})
    assert [[r.player for r in each.regions] for each in result.subject.media] == [[3, 4], [5, 6]]
    assert before == CHAT


def test_the_default_splits_all_and_a_named_partitioner_only_its_own():
    assert list(split(CHAT).unions) == ["text", "image", "audio"]
    for kind, players, fixed in (("words", 3, [0, 2]), ("patches", 49, [1, 2])):
        partition = split(CHAT, kind)
        assert len(partition.players) == players
        left = without(partition, 0, form="prompt")[0]["content"]
        assert [at for at in range(3) if left[at] == CHAT[0]["content"][at]] == fixed
        assert "fixed" in partition.notes[0]


def test_whole_parts_leave_the_chat_and_take_an_empty_message_along():
    chat = [*asking(image_part(noise())), *asking("And this one?", image_part(noise(seed=1)))]
    partition = split(chat, "media", text="whole", image="whole")
    assert partition.players == ("user: And this one?", "image 1", "image 2")
    assert without(partition) == chat
    assert without(partition, 1, 2) == asking("And this one?")
    assert ("[image 2]", 2) in partition.segments


DATA = encoded(png(noise()))


@pytest.mark.parametrize(
    "part",
    [
        image_part(noise()),
        {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
        {"type": "image", "base64": DATA, "mime_type": "image/png"},
        {"inlineData": {"mimeType": "image/png", "data": png(noise())}},
        {"type": "image", "image": Image.fromarray(noise())},
    ],
)
def test_a_function_gets_its_vendors_form_and_a_server_gets_openais(part):
    expected = noise() * (np.arange(32) >= 16)[:, None]
    for message in (asking(part)[0], SimpleNamespace(type="human", content=[part])):
        partition = split([message], **HALVES)
        assert np.array_equal(
            decoded(without(partition, 0, form="prompt")[0]["content"][0]), expected
        )
        [left] = without(partition, 0)
        [new] = left["content"] if isinstance(left, dict) else left.content
        assert new.keys() == part.keys()
        again = without(split(asking(new), **HALVES), form="prompt")
        assert np.array_equal(decoded(again[0]["content"][0]), expected)


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (
            lambda pixels: SimpleNamespace(
                text=None, inline_data=SimpleNamespace(mime_type="image/png", data=png(pixels))
            ),
            lambda part: Image.open(io.BytesIO(part.inline_data.data)),
        ),
        (Image.fromarray, lambda part: part),
    ],
)
def test_parts_as_geminis_sdk_has_them(wrap, unwrap):
    turn = SimpleNamespace(role="user", parts=[wrap(noise())])
    [left] = without(split({"contents": [turn]}, **HALVES), 0)["contents"]
    assert np.array_equal(unwrap(left.parts[0]), noise() * (np.arange(32) >= 16)[:, None])
    assert np.array_equal(unwrap(turn.parts[0]), noise())


def test_an_image_in_a_pinned_role_is_fixed():
    chat = [
        {"role": "system", "content": [image_part(noise())]},
        *asking(image_part(noise(seed=1))),
    ]
    partition = split(chat, **HALVES)
    assert partition.players == ("image 2, row 1, column 1", "image 2, row 1, column 2")
    assert without(partition, 0, 1)[0] == without(partition, 0, 1, form="prompt")[0] == chat[0]
    assert "image 1" in partition.notes[0]
    unpinned = split(chat, pin_roles=["user"])
    assert all(player.startswith("image 1") for player in unpinned.players)


def calling(arguments, result):
    use = {"type": "tool_use", "id": "a", "name": "look", "input": arguments}
    found = {"type": "tool_result", "tool_use_id": "a", "content": result}
    return [*asking("Look."), {"role": "assistant", "content": [use]}, *asking(found)]


def test_a_tools_screenshot_reaches_the_server_as_an_image():
    source = {"type": "base64", "media_type": "image/png", "data": DATA}
    chat = calling({}, [{"type": "text", "text": "Done."}, {"type": "image", "source": source}])
    *_, result, shown = without(split(chat, **HALVES), 0, form="prompt")
    assert result == {"role": "tool", "tool_call_id": "a", "content": "Done."}
    assert np.array_equal(decoded(shown["content"][0]), noise() * (np.arange(32) >= 16)[:, None])
    whole = split(chat, "media", image="whole")
    assert without(whole, 2, form="prompt")[-1] == result
    assert without(whole, 2) == calling({}, [{"type": "text", "text": "Done."}])


def test_json_that_looks_like_an_image_stays_as_it_is():
    page = {"content": [{"type": "image", "url": "a.png"}]}
    partition = split(calling(page, page))
    assert len(partition.players) == 2
    _, call, result = without(partition, form="prompt")
    assert json.loads(call["tool_calls"][0]["function"]["arguments"]) == page
    assert json.loads(result["content"]) == page


def test_a_server_is_sent_the_altered_parts():
    def reply(request):
        if isinstance(content := request.body["messages"][0]["content"], str):
            return chat_reply("OK")
        seen, heard = (decoded(part) for part in content if part["type"] != "text")
        return chat_reply("yes" if seen[:, 16:].any() and heard[:3000].any() else "no")

    partitioner = {"kind": "media", "text": "fixed", "image": HALVES}
    partitioner["audio"] = {"kind": "windows", "seconds": 0.5}
    with MockServer() as server:
        server.fault = reply
        config = server.config({"partitioner": partitioner, "scorer": "overlap"})
        result, again = (apportion.explain(CHAT, config) for _ in range(2))
    assert result.values == pytest.approx([0, 0.5, 0.5, 0])
    assert again.metrics.executed == 0


@pytest.fixture
def gallery():
    """A loopback server with one picture, which lists what it is asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(png(noise()))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/a.png", asked
        server.shutdown()


def test_no_address_is_fetched_unless_the_user_says_so(gallery, tmp_path):
    url, asked = gallery
    (path := tmp_path / "a.png").write_bytes(png(noise()))
    for address in (url, str(path), path.as_uri()):
        chat = asking({"type": "image_url", "image_url": {"url": address}}, "What?")
        for kind in ("auto", "words", "patches"):
            config = {"backend": {"model": "unused"}, "explanation": {"partitioner": kind}}
            with pytest.raises(ConfigError, match="not fetched"):
                apportion.explain(chat, config)
        for_server = split(chat)
        assert for_server.players == ("What?", "image")
        assert without(for_server, form="prompt") == chat
        assert "not fetched" in for_server.notes[0]
    assert not asked
    for address in (url, str(path), path.as_uri()):
        allowed = split(asking({"type": "image", "url": address}), "patches", fetch=True)
        for _ in range(2):
            sent = without(allowed, form="prompt")[0]["content"][0]
            assert np.array_equal(decoded(sent), noise())
    assert asked == ["/a.png"]


def brightness(source):
    image = source[0]["content"][0]["image"] if isinstance(source, list) else source
    return float(np.mean(image))


@pytest.mark.parametrize("question", [[], ["How bright?"]])
def test_the_command_takes_a_picture(tmp_path, question, capsys):
    (path := tmp_path / "A.PNG").write_bytes(png(noise()))
    (config := tmp_path / "c.json").write_text(json.dumps({"explanation": {"partitioner": HALVES}}))
    flags = ["--file", path, "--config", config, "--backend", f"{__name__}:brightness", "--json"]
    with pytest.raises(SystemExit):
        main(["explain", *question, *map(str, flags)])
    result = json.loads(capsys.readouterr().out)
    assert sum(result["values"]) == pytest.approx(noise().mean())


def test_an_image_that_cannot_be_read_here_is_one_player_and_is_passed_on():
    image = {"type": "image_url", "image_url": {"url": "data:image/heic;base64,AAAA"}}
    chat = [{"role": "user", "content": [{"type": "text", "text": "What?"}, image]}]
    result = apportion.explain(chat, {"backend": lambda messages: "heic" in str(messages)})
    assert dict(zip(result.players, result.values, strict=True)) == {"What?": 0, "image": 1}
    assert "could not be read" in result.notes[0]


def test_a_server_gets_no_more_large_pictures_rendered_than_it_is_sent(monkeypatch):
    monkeypatch.setattr("apportion_media.together._BYTES_AT_ONCE", 4 * noise().nbytes)
    encodings, as_file = [], Picture.as_file
    monkeypatch.setattr(Picture, "as_file", lambda self: encodings.append(1) or as_file(self))
    with MockServer() as server:
        server.fault = lambda request: chat_reply("OK")
        config = server.config({"partitioner": "patches", "estimator": "mc", "budget": 60})
        first = apportion.explain(noise(), config)
        assert len(encodings) < 2 * first.metrics.executed + 20
        assert apportion.explain(noise(), config).metrics.executed == 0


def test_too_many_large_pictures_are_refused(monkeypatch):
    monkeypatch.setattr("apportion_media.together.MAX_BYTES", 2 * noise().nbytes)
    assert len(split(asking(*[image_part(noise())] * 2), **HALVES).players) == 4
    with pytest.raises(ConfigError, match=r"by the part \[image 3\]"):
        split(asking(*[image_part(noise())] * 9), **HALVES)

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import pytest
from attrs import field, frozen, validators
from hypothesis import given, settings
from hypothesis import strategies as st

import apportion
from apportion import Budget, Config, ConfigError

if TYPE_CHECKING:
    from decimal import Decimal

CLEAN = "backend:\n  kind: hf\nexplanation:\n  budget: {evaluations: 2000}\n  seed: 3\n"


@pytest.fixture
def load(tmp_path):
    def load(contents, name="config.yaml"):
        path = tmp_path / name
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return Config.load(path)

    return load


@frozen
class Options:
    text: str | None = None
    count: int = field(default=1, validator=validators.ge(1))
    on: bool = False
    pins: tuple[str, ...] = ()
    mode: Literal["fast", "slow"] = "fast"

    def evaluate(self, inputs):
        return [0.0] * len(inputs)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("c.yaml", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("c.YML", CLEAN.replace("{evaluations: 2000}", "2e3").replace(": 3", ": '3'")),
        ("c.toml", "[backend]\nkind='hf'\n[explanation]\nbudget=2_000\nseed=3"),
        ("c.json", '{"backend": {"kind": "hf"}, "explanation": {"budget": 2000, "seed": 3}}'),
    ],
)
def test_every_format_gives_the_same_config(load, name, contents):
    assert load(contents, name) == load(CLEAN)


@pytest.mark.parametrize(
    "typed", ["no", "Yes", "1.50", "010", "12:30", "2020-01-01", "1889", "1e3"]
)
def test_text_options_keep_their_spelling(load, typed):
    config = load(f"backend:\n  text: {typed}\n")
    assert apportion.build("backend", {**config.backend, "kind": Options}).text == typed


def test_options_are_read_by_their_types():
    spec = {"kind": Options, "count": "4", "on": "no", "pins": "one word", "mode": "Slow"}
    assert apportion.build("backend", spec) == Options(None, 4, False, ("one word",), "slow")


def test_options_are_read_through_aliases_and_beside_types_that_are_not_imported():
    type Size = int | None
    type Sizes = list[Size]

    @frozen
    class Sized(Options):
        sizes: Sizes = ()
        model: Decimal | None = None
        quoted: "Decimal" = None  # noqa: UP037

    built = apportion.build("backend", {"kind": Sized, "sizes": "4", "model": "m", "quoted": 1})
    assert (built.sizes, built.model, built.quoted) == ([4], "m", 1)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"count": 1.5}, "whole number"),
        ({"count": 0}, "must be >= 1"),
        ({"on": "maybe"}, "true or false"),
        ({"text": True}, "quotes"),
        ({"mode": "fats"}, "Did you mean 'fast'"),
        ({"cuont": 2}, "Did you mean 'count'"),
    ],
)
def test_bad_options(option, message):
    with pytest.raises(ConfigError, match=message):
        apportion.build("backend", {"kind": Options, **option})


@pytest.mark.parametrize("typed", ["0.2", "20%", "{fraction: .2}"])
def test_fractions(load, typed):
    assert load(f"explanation:\n  budget: {typed}").explanation.budget == Budget(fraction=0.2)


BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i},' * 9}]}}\n" for i in range(9)
)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("budget: 3", "belongs under `explanation`"),
        ("explanations: {}", "Did you mean 'explanation'"),
        ("explanation: {seed: 1, seed: 2}", "twice"),
        ("explanation: {budget: {evaluations: 5, fraction: 0.1}}", "not both"),
        ("- a", "mapping"),
        ("backend:\n\tkind: hf", "line 2"),
        ("backend: !!python/object/apply:os.getcwd []", "constructor"),
        ("a: " + "[" * 5000, "nested"),
        ("a: &a [*a]", "nested"),
        (BOMB, "more than"),
        ("#" * 300_000, "limit"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files(load, contents, message):
    with pytest.raises(ConfigError, match=message):
        load(contents)


def test_a_syntax_error_does_not_quote_the_line(load):
    with pytest.raises(ConfigError) as caught:
        load("backend:\n  password: hunter2: x\n")
    assert "hunter2" not in str(caught.value)


NAMES = st.sampled_from([*apportion.Settings.__annotations__, "kind", "fraction", "top_k"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.dictionaries(NAMES, VALUES, max_size=2))
def test_any_settings_give_a_plan_or_a_config_error(explanation):
    with suppress(ConfigError):
        plan = apportion.plan("a b c", {"backend": len, "explanation": explanation})
        assert 2 <= plan.coalitions <= 8


def test_a_long_log_is_json_but_endless_nesting_is_not():
    log = [{"role": "user", "content": "Hello."}] * 40_000
    assert apportion.parse_json(json.dumps(log), "log.json") == log
    with pytest.raises(ConfigError, match="nested more than 100"):
        apportion.parse_json("[" * 200 + "]" * 200, "log.json")

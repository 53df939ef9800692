"""Results built by hand, with seeded values, for each kind of page and plot."""

import re

import numpy as np
from attrs import evolve

from apportion import Axis, Checkpoint, Metrics, Parts, Result, Segment, Subject

SENTENCE = "the quick survey of coastal towns found that rainfall rose sharply after 1990."
MARKUP = [
    "<script>window.ran=1</script>",
    "</div><img/src=x/onerror=window.ran=1>",
    "'\"><b>bold</b>",
    "$x^$",
    "{{7*7}}",
    "\x1b[31m",
    "=1+1",
    "<!--",
    "&amp;",
]


def result_of(players, values, errors=None, **fields):
    values = np.asarray(values, float)
    base = fields.pop("base_value", np.zeros(values.shape[1:]))
    defaults = {
        "std_errors": np.zeros_like(values) if errors is None else errors,
        "base_value": base,
        "grand_value": base + values.sum(0),
        "index": "shapley",
        "stopped_by": "exact" if errors is None else "budget",
        "metrics": Metrics(requested=256, evaluated=256, executed=241, seconds=12.3),
        "manifest": {"method": "bayes"},
    }
    return Result(players=players, values=values, **defaults | fields)


def text_result(text, answer, pattern=r"\S+", **fields):
    """`pattern` finds the players in `text`, and `answer` is a list of tokens."""
    pieces = re.split(f"({pattern})", text)
    segments = tuple(
        Segment(piece, i // 2 if i % 2 else None) for i, piece in enumerate(pieces) if piece
    )
    players, rng = pieces[1::2], np.random.default_rng(0)
    values = rng.standard_t(2, (len(players), len(answer))) * 0.2 + 0.02
    errors = rng.uniform(0.03, 0.1, values.shape)
    base = -rng.uniform(1, 5, len(answer))
    return result_of(
        players,
        values.sum(1),
        np.sqrt((errors**2).sum(1)),
        base_value=base.sum(),
        segments=segments,
        answer="".join(answer),
        parts=Parts(answer, values, errors, base, base + values.sum(0)),
        **fields,
    )


def small(**fields):
    answer = ["The", " Se", "ine", ".", " It", " is", " long", "."]
    return text_result("Which river runs through Paris?", answer, **fields)


def with_pairs(result):
    n = len(result.players)
    pairs = np.random.default_rng(1).normal(0, 0.3, (n, *result.values.shape))
    pairs = pairs + pairs.swapaxes(0, 1)
    return evolve(result, interactions=pairs, interaction_errors=np.full_like(pairs, 0.1))


def with_history(result):
    rng, final = np.random.default_rng(2), result.values
    history = [
        Checkpoint(
            calls,
            final + (calls < 256) * rng.normal(size=final.shape) * 2 / calls**0.5,
            np.full_like(final, 2 / calls**0.5),
        )
        for calls in (16, 32, 64, 96, 128, 192, 256)
    ]
    return evolve(result, history=tuple(history))


def long_text(players, tokens):
    words = SENTENCE.split()
    text = "".join(words[i % 13] + ("\n\n" if i % 117 == 116 else " ") for i in range(players))
    return text_result(text, [" " * bool(i) + words[i % 13].title() for i in range(tokens)])


def needle():
    """80 sentences. The answer's first comes from number 70, and its second from number 5."""
    text = " ".join(f"Sentence {at} is about the harbour." for at in range(80))
    answer = ["The", " harbour", ".", " It", " rained", ".", " Goodbye", "."]
    result = text_result(text, answer, r"S[^.]+\.")
    values, errors = np.zeros((80, 8)), np.full((80, 8), 0.01)
    values[70, 1], values[5, 4] = 9, 3
    base = result.parts.base_values
    parts = Parts(answer, values, errors, base, base + values.sum(0))
    return evolve(result, parts=parts, values=values.sum(1), grand_value=base.sum() + 12)


def contrast():
    result = text_result("Returns take 14 days.", ["14", " days", "30", " days"])
    return evolve(result, answer="14 days", versus="30 days")


def marked_up():
    return with_pairs(
        text_result(
            " ".join(MARKUP) + "\n\tend",
            MARKUP,
            index=MARKUP[0],
            manifest={MARKUP[1]: MARKUP[0], "method": MARKUP[2]},
            notes=MARKUP[:3],
        )
    )


def arabic():
    text = "ما هو النهر الذي يمر عبر Paris في عام 2024؟\nאיזה נהר זורם בפריז?\nAnswer briefly."
    return text_result(text, ["نهر", " الس", "ين", " يمر", " عبر", " باريس", "."])


def cjk():
    text = "塞纳河流经法国首都巴黎。東京を流れる川は何ですか？서울에는 한강이 있다."
    return text_result(text, ["塞", "", "纳", "河", "。", "隅田", "川", "。"], r"[^\s。？]{1,2}")


def features(rows, outputs=()):
    names = ["age", "bmi", "blood pressure", "smoker", "region", "income", "visits"]
    rng, width = np.random.default_rng(3), max(1, len(outputs))
    table = rng.normal(size=(rows, len(names)))
    effects = table.T[:, :, None] * rng.normal(size=(len(names), 1, width)) * 10
    values = (effects + rng.normal(size=effects.shape)).reshape(len(names), -1)
    cells = [[*row[:4], "north" if row[4] > 0 else "south", *row[5:]] for row in table.tolist()]
    labels = [f"row {r} {name}".strip() for r in range(rows) for name in outputs or [""]]
    if rows * width == 1:
        values, labels = values[:, 0], []
    return result_of(
        names,
        values,
        np.full_like(values, 0.8),
        base_value=np.full(values.shape[1:], 152.0),
        outputs=labels,
        axes=[Axis("row", [f"row {r}" for r in range(rows)]), Axis("output", outputs)][
            : 1 + bool(outputs)
        ],
        subject=Subject(
            noun="feature",
            title="What each feature adds to the prediction",
            base_title="Baseline",
            grand_title="Prediction",
            feature_values=cells,
        ),
    )


DATA = Subject(
    noun="training item",
    title="What the training data is worth",
    base_title="Score with no data",
    rank_by="value",
)


def data(n=300):
    rng = np.random.default_rng(4)
    values = rng.normal(0.002, 0.001, n) - 0.008 * (rng.random(n) < 0.1)
    return result_of(range(n), values, np.full(n, 0.0005), subject=DATA)


def table():
    players = ["Search", "Email", "Social", "Display", "Radio"]
    return result_of(players, [52000, 21500.5, 8000, -1500.5, 0], subject=Subject(as_shares=True))


def classes():
    values = np.random.default_rng(5).normal(size=(4, 3))
    text = small()
    return result_of(
        text.players[:4], values, segments=text.segments[:7], outputs=["sad", "neutral", "glad"]
    )


SAMPLES = {
    "small": lambda: with_history(with_pairs(small())),
    "span": lambda: small().for_span("Seine"),
    "normalized": lambda: with_pairs(small()).normalized("min_max"),
    "thousand": lambda: long_text(1000, 60),
    "needle": needle,
    "contrast": contrast,
    "markup": marked_up,
    "arabic": arabic,
    "cjk": cjk,
    "one_row": lambda: features(1),
    "rows": lambda: features(300),
    "rows_and_classes": lambda: with_pairs(features(20, ["benign", "malignant"])),
    "classes": classes,
    "data": data,
    "table": table,
    "cents": lambda: result_of("abcd", [12500.4, 0.4, -0.0004, 3e-7]),
    "normalized_classes": lambda: classes().normalized("abs_sum"),
    "one_player": lambda: result_of(["only"], [2.0]),
    "zeros": lambda: result_of(range(3), np.zeros(3)),
    "unknown_errors": lambda: result_of([("a", 1), "b", "b"], [1, -2, 3], np.full(3, np.nan)),
    "unknown_value": lambda: result_of("abc", [1, np.nan, 2], np.ones(3), grand_value=3),
    "precise": lambda: result_of("abc", [10, -2, 0], np.array([1e-5, 0.1, 0])),
    "tiny": lambda: result_of("abc", [1e-60, -2e-60, 3e-61], np.full(3, 2e-61)),
}

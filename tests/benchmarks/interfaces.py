"""Every feature through Python and the command line, at a usual size and at ten times that.

Needs the project's `dev` environment. Each figure is the best of three runs, or one run if that
takes over five seconds. Commands include Python's start-up. Every run has an empty store.
Where a row names no model, the backend is nearly free, so the time is our own.

    python tests/benchmarks/interfaces.py [WORDS IN A ROW'S NAME]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import skimage.data
import soundfile
from PIL import Image
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import apportion
import apportion_tabular
from apportion_audit import audit

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
APPORTION = Path(sys.executable).with_name("apportion")
FREE_BACKENDS = """
import numpy as np

def room_2(prompt):
    return float("Room 2 " in str(prompt))

def names_key(prompt):
    return "key" if "Room 2 " in prompt else "none"

def spread(medium):
    return float(np.asarray(medium).ravel()[::997].std())
"""


def seconds(job):
    times = []
    while len(times) < 3 and sum(times) < 5:
        with tempfile.TemporaryDirectory() as home:
            os.environ["APPORTION_HOME"] = home
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments, program=APPORTION):
    return partial(subprocess.run, [program, *map(str, arguments)], check=True, capture_output=True)


def game(n):
    weights = np.random.default_rng(n).normal(size=(n, 4)) / n**0.5
    return lambda masks: np.tanh(masks @ weights).sum(1)


def prose(sentences):
    things = ["red kettle", "old ladder", "brass key", "paper map", "blue kite", "wool scarf"]
    return " ".join(f"Room {i} has a {things[i % 6]}." for i in range(sentences))


def vectorized(n, **settings):
    return partial(apportion.attribute, game(n), n, vectorized=True, **settings), None


def stored(calls):
    options = {"estimator": "leverage", "budget": calls, "fingerprint": "sum"}
    return partial(apportion.attribute, sum, 30, **options), None


def ask_and_tell(n):
    def job():
        study = apportion.Study("timed", n, estimator="neyman_cc")
        while coalitions := study.ask():
            study.tell(coalitions, [sum(coalition) ** 0.5 for coalition in coalitions])

    return job, None


def explained(source, file, backend, *flags, **explanation):
    """`source` is what Python gets, and `file` holds the same for the command."""
    Path("config.json").write_text(json.dumps({"backend": backend, "explanation": explanation}))
    run = apportion.plan if "--dry-run" in flags else apportion.explain
    return (
        partial(run, source, "config.json"),
        command("explain", "--file", file, "--config", "config.json", *flags),
    )


def written(source, backend, *flags, **explanation):
    Path("input.json").write_text(json.dumps(source))
    return explained(source, "input.json", backend, *flags, **explanation)


def text(sentences, backend, *flags, **explanation):
    prompt = prose(sentences) + " What is in room 2?"
    return written(prompt, backend, *flags, partitioner="sentences", **explanation)


def context(sentences, *flags, **answers):
    """One sentence has the answer."""
    document = prose(sentences).replace("brass key", "tin cup").replace("tin cup", "brass key", 1)
    source = {"question": "What is in room 2?", "documents": [document]}
    return written(source, hf | answers, *flags, partitioner="sentences")


def repeated(sentences):
    """Every sixth sentence has the answer. The command would only add its start-up."""
    source = {"question": "What is in room 2?", "documents": [prose(sentences)]}
    return written(source, hf, partitioner="sentences")[0], None


def chat(turns):
    messages = []
    for turn in range(turns):
        call = {"name": "look", "arguments": json.dumps({"room": turn})}
        messages += [
            {"role": "user", "content": f"What is in room {turn}?"},
            {"role": "assistant", "tool_calls": [{"id": f"c{turn}", "function": call}]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": prose(turn % 7 + 1).lower()},
            {"role": "assistant", "content": f"Room {turn} is tidy."},
        ]
    messages.append({"role": "user", "content": "Where is the key?"})
    return written(messages, "free:room_2", partitioner="turns")


def picture(thousands, partitioner):
    """Of pixels."""
    side = round((1000 * thousands) ** 0.5)
    Image.fromarray(skimage.data.astronaut()).resize((side, side)).save(file := Path("in.png"))
    return explained(file, file, "free:spread", partitioner=partitioner, budget=100)


def sound(length):
    samples = np.random.default_rng(0).normal(0, 0.1, 16_000 * length)
    soundfile.write(file := Path("in.wav"), samples, 16_000)
    return explained(file, file, "free:spread", budget=100)


def in_unions(n):
    unions = {f"union {first}": range(first, first + 5) for first in range(0, n, 5)}
    return vectorized(n, unions=unions, aggregator="owen_value")


def on_cases(count):
    worth, scales = game(12), np.random.default_rng(count).normal(1, 0.5, count)
    return partial(
        apportion.attribute, lambda m, scale: worth(m) * scale, 12, cases=scales, vectorized=True
    ), None


def audited(lines):
    Path("prompt.txt").write_text(prompt := prose(lines).replace(". ", ".\n"))
    cases = [{"input": f"Case {number}?", "expected": "key"} for number in range(100)]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    flags = "--cases", "cases.jsonl", "--backend", "free:names_key", "--prune", "short.txt"
    return (
        partial(audit, prompt, cases, {"backend": "free:names_key"}, prune=True),
        command("audit", "prompt.txt", *flags),
    )


def many_inputs(lines, *flags):
    Path("in.jsonl").write_text("".join(f'"line {i} of six short words"\n' for i in range(lines)))
    return None, command("explain", "--file", "in.jsonl", "--backend", "builtins:len", *flags)


def table(n, file):
    masks = apportion.all_coalitions(n)
    frame = pandas.DataFrame(masks.astype(int)).add_prefix("p").assign(value=game(n)(masks))
    (frame.to_csv if file.endswith("csv") else frame.to_excel)(file, index=False)
    return partial(apportion_tabular.solve, file), command("solve", file)


def journeys(rows):
    rng = np.random.default_rng(rows)
    paths = [" > ".join(f"ad {c}" for c in rng.zipf(1.4, 1 + row % 6) % 80) for row in range(rows)]
    pandas.DataFrame({"path": paths, "sales": rng.poisson(3, rows)}).to_csv("in.csv", index=False)
    return (
        partial(apportion_tabular.solve, "in.csv", journeys=True),
        command("solve", "in.csv", "--journeys"),
    )


def features(rows, model):
    data, labels = make_classification(rows + 50, 20, random_state=0)
    model.fit(data, labels)
    explained = model if isinstance(model, XGBClassifier) else model.predict_proba
    return partial(apportion_tabular.explain_features, explained, data[50:], data[:50]), None


def importance(rows):
    data, labels = make_classification(rows + 20, 20, random_state=0)
    model = GaussianNB().fit(data, labels)
    return partial(
        apportion_tabular.feature_importance, model, data[20:], labels[20:], data[:20]
    ), None


def valuation(rows, model, **options):
    data, labels = make_classification(rows + 200, 10, random_state=0)
    train, test = (data[200:], labels[200:]), (data[:200], labels[:200])
    return partial(apportion_tabular.value_data, model, train, test, **options), None


def report(sentences, name):
    settings = {"partitioner": "sentences", "estimator": "loo"}
    result = apportion.explain(prose(sentences), {"backend": len, "explanation": settings})
    return partial(result.save, name), None


def bench(seeds):
    flags = ("--estimators", "kernel,leverage", "--budgets", "40,160", "--seeds", seeds)
    return None, command("bench", "diabetes_forest", *flags)


hf = {"model": MODEL, "answer": "A brass key."}
classifier = {"model": "distilbert/distilbert-base-uncased-finetuned-sst-2-english"}
forest = RandomForestClassifier(50, max_depth=6, random_state=0)
FEATURES = {
    "`auto`, default budget: {} players": (vectorized, 12, 120),
    "`auto`, `cheap=True`: {} players": (partial(vectorized, cheap=True), 100, 1000),
    "`auto`, pairs: {} players": (partial(vectorized, order=2), 10, 100),
    "`auto`, triples: {} players": (partial(vectorized, order=3, aggregator="faith_shap"), 10, 100),
    "Owen values, unions of 5: {} players": (in_unions, 20, 200),
    "12 players: {} cases": (on_cases, 100, 1000),
    "`exact`: {} players": (partial(vectorized, estimator="exact"), 16, 20),
    "plain function, stored: {} calls": (stored, 2000, 20_000),
    "ask and tell: {} players": (ask_and_tell, 20, 200),
    "`hf`, 32 coalitions: {} sentences": (lambda n: text(n, hf, budget=32), 6, 60),
    "`hf`, citations: {} sentences": (lambda n: context(n, "--cite"), 20, 200),
    "`hf`, the answer in every sixth: {} sentences": (repeated, 20, 200),
    "`hf`, a contrast: {} sentences": (lambda n: context(n, versus="A paper map."), 10, 100),
    "`hf`, a classifier, 64 coalitions: {} sentences": (
        lambda n: text(n, classifier, budget=64),
        6,
        60,
    ),
    "dry run: {} sentences": (lambda n: text(n, hf, "--dry-run"), 60, 600),
    "chat with tool calls: {} turns": (chat, 20, 200),
    "refined to words: {} sentences": (lambda n: text(n, "free:room_2", refine="words"), 30, 300),
    "audit with pruning, 100 cases: {} lines": (audited, 6, 60),
    "patches, 100 calls: {} thousand pixels": (lambda n: picture(n, "patches"), 300, 3000),
    "superpixels, 100 calls: {} thousand pixels": (lambda n: picture(n, "superpixels"), 300, 3000),
    "sound, 100 calls: {} seconds": (sound, 10, 100),
    "JSON Lines: {} lines": (many_inputs, 100, 1000),
    "JSON Lines, one page: {} lines": (lambda n: many_inputs(n, "--html", "all.html"), 100, 1000),
    "full table, CSV: {} players": (partial(table, file="game.csv"), 13, 17),
    "full table, workbook: {} players": (partial(table, file="game.xlsx"), 10, 14),
    "journeys, 80 channels: {} rows": (journeys, 10_000, 100_000),
    "features, any model: {} rows": (partial(features, model=GaussianNB()), 100, 1000),
    "features, forest: {} rows": (partial(features, model=forest), 1000, 10_000),
    "features, XGBoost: {} rows": (partial(features, model=XGBClassifier()), 1000, 10_000),
    "feature importance: {} rows": (importance, 100, 1000),
    "data values, refitting: {} rows": (partial(valuation, model=GaussianNB()), 70, 700),
    "data values, `knn`: {} rows": (partial(valuation, model=KNeighborsClassifier()), 10**4, 10**5),
    "data values, `oob`: {} rows": (
        partial(valuation, model=DecisionTreeClassifier(), method="oob"),
        2000,
        20_000,
    ),
    "page: {} players": (partial(report, name="out.html"), 100, 1000),
    "plot: {} players": (partial(report, name="out.png"), 100, 1000),
    "bench: {} seeds": (bench, 10, 100),
}


def main(wanted):
    print("| work, at two sizes | Python, seconds | command, seconds |\n|---|---|---|")
    for name, (prepare, *sizes) in FEATURES.items():
        if wanted in name:
            times = [[job and f"{seconds(job):.3g}" for job in prepare(size)] for size in sizes]
            cells = [" / ".join(filter(None, column)) for column in zip(*times, strict=True)]
            label = name.format(" / ".join(f"{size:,}" for size in sizes))
            print(f"| {label} | {' | '.join(cells)} |", flush=True)
    numpy = command("-c", "import numpy", program=sys.executable)
    jobs = (command("--help"), command("plugins"), numpy)
    own, listing, base = (min(seconds(job) for _ in range(3)) for job in jobs)
    print(f"\n`apportion --help`: {own:.3f} s, {own / base:.2f} times `import numpy`.")
    print(f"`apportion plugins`: {listing:.3f} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["APPORTION_HOME"] = folder
        Path("free.py").write_text(FREE_BACKENDS)
        main(" ".join(sys.argv[1:]))

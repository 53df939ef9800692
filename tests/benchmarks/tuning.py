"""What each tuned constant of `bayes` is worth. It takes no timings.

    python tests/benchmarks/tuning.py temperature growth   # these fields of Tuning
    python tests/benchmarks/tuning.py --ablate             # each part of the error bars, left out
    python tests/benchmarks/tuning.py                      # all of them
    python tests/benchmarks/tuning.py --held-out --seeds 8 --max-players 30

Each is halved and doubled; a log variance moves by 1. A cell gives the squared error over that of
the shipped value, as a geometric mean over games and budgets, with its standard error. Coverage and
stated over real error follow. A constant whose ratios lie within two standard errors of 1 has no
effect that these games can show.
"""

import argparse

import numpy as np
from accuracy import HELD_OUT, measure
from attrs import asdict, evolve
from printing import header, row

from apportion_bench import STORED_GAMES, load_game
from apportion_estimators.bayes.tuning import TUNING
from apportion_estimators.methods.bayes import Bayes

ERROR_PARTS = ["posterior_weight", "disagreement_weight", "drift_weight", "tail_power"]
ERROR_PARTS += ["step_weight", "unidentified_weight"]


def alternatives(name, value):
    if name.endswith("_level"):
        return value - 1, value + 1
    return (value // 2 if isinstance(value, int) else value / 2), value * 2


def scores(tuning, games, options):
    estimator = type("Retuned", (Bayes,), {"tuning": tuning})()
    cells = [(game, round(calls * game.n)) for game in games for calls in options.calls]
    return np.array([measure(*cell, options.seeds, estimator=estimator) for cell in cells]).T


def compared(changed, shipped, games):
    logs = np.log(changed[0] / shipped[0])
    ratio = f"{np.exp(logs.mean()):.2f} ± {logs.std() / len(logs) ** 0.5:.2f}"
    by_game = changed[1].reshape(games, -1).mean(1)
    return ratio, f"{by_game.mean():.1%}", f"{by_game.min():.0%}", np.median(changed[2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fields", nargs="*", default=list(asdict(TUNING)))
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--calls", type=float, nargs="+", default=[4, 12], help="for each player")
    parser.add_argument("--max-players", type=int, default=14)
    if parser.parse_args().ablate:  # One part matters only with fewer calls than players.
        parser.set_defaults(calls=[0.75, 4, 12], max_players=30)
    options = parser.parse_args()
    games = map(load_game, HELD_OUT if options.held_out else STORED_GAMES)
    games = [game for game in games if game.n <= options.max_players]

    shipped = scores(TUNING, games, options)
    header(
        "constant", "shipped", "tried", "error ratio", "coverage", "worst game", "stated over real"
    )
    row("as shipped", "", "", *compared(shipped, shipped, len(games)))
    for name in ERROR_PARTS if options.ablate else options.fields:
        value = getattr(TUNING, name)
        for other in [0] if options.ablate else alternatives(name, value):
            changed = scores(evolve(TUNING, **{name: other}), games, options)
            row(f"`{name}`", value, other, *compared(changed, shipped, len(games)))


if __name__ == "__main__":
    main()

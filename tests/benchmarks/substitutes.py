"""Default runs on made-up answers whose source is repeated, with and without group tests.

python tests/benchmarks/substitutes.py
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from printing import header, row

sys.path.append(str(Path(__file__).parents[1]))

from apportion_estimators.sparse.screening import Screening
from made_up_answers import Answer

SEEDS = 3


def measure(n, count):
    """Calls, their summed length in whole contexts, error and coverage."""
    rows = []
    for seed in range(100, 100 + SEEDS):
        members = np.random.default_rng(seed).permutation(n)[:count]
        answer = Answer(n, [(any, members)], weak=0.005, seed=seed)
        result, exact = answer.explain(seed=seed), answer.token_values().sum(1)
        held = abs(result.values - exact) <= 1.96 * result.std_errors
        rows.append(
            [len(answer.calls), np.sum(answer.calls) / n, answer.error(result), held.mean()]
        )
    calls, length, *quality = np.mean(rows, 0)
    return round(calls), round(length), *quality


if __name__ == "__main__":
    header("sources", "sentences", "group tests", "calls", "whole contexts", "error", "coverage")
    for n, count in (50, 8), (120, 15), (200, 33), (500, 20):
        row(count, n, "yes", *measure(n, count))
        with patch.object(Screening, "_find", return_value=None):
            row(count, n, "no", *measure(n, count))

import numpy as np
import pytest

from apportion import ConfigError
from apportion_bench import score

EXACT = np.array([4.0, -3.0, 2.0, 1.0])


def test_a_worked_example():
    scores = score(EXACT, np.array([4.0, -1.0, 2.0, 3.0]), np.array([0, 1.1, np.nan, 1]), k=2)
    assert scores == pytest.approx(
        {
            "mse": 2,
            "mae": 1,
            "sse": 8,
            "sae": 4,
            "nmse": 8 / 30,
            "relative_l1": 0.4,
            "kendall_tau": 2 / 3,
            "spearman": 0.8,
            "precision_at_k": 0.5,
            "kendall_tau_at_k": 1,
            "coverage": 0.5,
        }
    )


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_relative_metrics_ignore_the_scale(scale):
    estimate = EXACT + np.array([0.5, 2, -1.5, 0])
    plain, scaled = score(EXACT, estimate, k=2), score(EXACT * scale, estimate * scale, k=2)
    for name in ("nmse", "relative_l1", "kendall_tau", "spearman", "precision_at_k"):
        assert scaled[name] == pytest.approx(plain[name])


def test_rounding_does_not_order_equal_values():
    exact = np.array([1, 1 + 1e-13, 0, 1e-14, 2])
    assert score(exact, np.array([1 + 1e-13, 1, 1e-14, 0, 2]))["kendall_tau"] == pytest.approx(1)


def test_a_constant_estimate_gets_the_precision_of_chance():
    assert score(EXACT, np.zeros(4), k=1)["precision_at_k"] == 0.25


def test_lists_serve_if_they_are_of_one_length():
    assert score([1, 2], [1, 4], [1, 1])["coverage"] == 0.5
    with pytest.raises(ConfigError, match="one length"):
        score([1, 2], [1])


def test_what_is_undefined_is_nan():
    scores = score(np.zeros(3), np.ones(3), np.full(3, np.nan))
    assert {name for name, value in scores.items() if not np.isnan(value)} == {
        "mse",
        "mae",
        "sse",
        "sae",
    }
    assert np.isnan(score(EXACT, EXACT, k=4)["precision_at_k"])

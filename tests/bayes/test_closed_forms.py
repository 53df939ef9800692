"""The formulas, against brute force on the whole table."""

import numpy as np
import pytest

from apportion import all_coalitions, build, exact_estimate
from apportion_estimators.bayes.chain import Chain
from apportion_estimators.bayes.design import choose
from apportion_estimators.bayes.indices import Indices
from apportion_estimators.bayes.posterior import Posterior
from apportion_estimators.bayes.prior import Prior
from apportion_estimators.bayes.rules import Rules
from apportion_estimators.bayes.search import find_rules
from apportion_estimators.bayes.terms import signs
from estimators.known import Beta


def random_kernel(n, seed=0):
    rng = np.random.default_rng(seed)
    prior = Prior(rng.normal(size=n), rng.random(n))
    rules = Rules(rng.integers(-1, 2, (6, n)) * 1.0, rng.random(6))
    return prior.kernel(rng.normal(size=prior.size)).plus([rules])


@pytest.mark.parametrize("aggregator", ["shapley", "banzhaf", Beta(1, 4)])
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("n", [2, 3, 7])
def test_every_term_has_the_indices_of_its_table(aggregator, order, n):
    aggregator, kernel = build("aggregator", aggregator), random_kernel(n)
    x, indices = signs(all_coalitions(n)), Indices.of(aggregator, n, order)
    unit = exact_estimate(np.eye(2**n), aggregator, order)
    weights = unit.values if order == 1 else unit.interactions[tuple(indices.members.T)]
    grams = [term.covariance(x, x) for term in kernel.terms] + [np.diag(kernel.nugget.variance(x))]
    for term, gram in zip([*kernel.terms, kernel.nugget], grams, strict=True):
        close = {"abs": 1e-7 * gram.max()}
        assert term.variance(x) == pytest.approx(gram.diagonal())
        assert term.index_covariance(x, indices) == pytest.approx(gram @ weights.T, **close)
        variances = np.diag(weights @ gram @ weights.T)
        assert term.index_variance(indices) == pytest.approx(variances, **close)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    prior = Prior(rng.normal(size=6), rng.random(6))
    x, y = signs(rng.permutation(all_coalitions(6))[:30]), rng.normal(size=30)
    at, step = rng.normal(size=prior.size), 1e-5 * rng.normal(size=prior.size)
    rise = prior.energy(at + step, x, y)[0] - prior.energy(at - step, x, y)[0]
    assert rise == pytest.approx(2 * prior.energy(at, x, y)[1] @ step, rel=1e-4)


def test_each_pick_cuts_the_variance_most():
    kernel, indices = random_kernel(5), Indices.of(build("aggregator", "shapley"), 5)
    table = all_coalitions(5)

    def doubt(rows):
        posterior = Posterior(kernel, signs(table[rows]), np.zeros((len(rows), 1)))
        return posterior.moments(indices, kernel.index_variance(indices))[1].sum()

    rows = [0, 31]
    start = Posterior(kernel, signs(table[rows]), np.zeros((2, 1)))
    for _ in range(8):
        rows.append(min(set(range(32)) - set(rows), key=lambda row: doubt([*rows, row])))
    assert (choose(start, [indices], table[1:-1], 8, 8) == table[rows[2:]]).all()


def test_the_search_finds_a_planted_rule_and_none_in_noise():
    rng, planted = np.random.default_rng(0), np.r_[1, 0, -1, 1, np.zeros(16)]
    x, prior = signs(rng.random((300, 20)) < 0.5), Prior(np.ones(20), np.zeros(20))
    kernel = prior.kernel(np.zeros(prior.size))
    y = np.linalg.cholesky(kernel.gram(x)) @ rng.normal(size=300)
    smooth = Posterior(kernel, x, y[:, None])
    assert not len(find_rules(smooth, y).literals)
    assert find_rules(smooth, y + 3 * (x @ planted == 3)).literals.tolist() == [planted.tolist()]


def test_the_chain_finds_and_explores_a_distant_gaussian():
    chain = Chain(40, temperature=0.6)
    path = chain.walk(
        lambda at: ((at - 9) @ (at - 9) / 2, at - 9), np.ones(40), 2000, np.random.default_rng(0)
    )
    assert path.mean(0) == pytest.approx(9, abs=0.4)
    assert 0.4 < path.var(0).mean() < 1.2

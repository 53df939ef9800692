"""BLAS is held to one thread while an estimator computes, and not while a payoff does."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import apportion
from apportion_estimators.bayes.posterior import Posterior
from apportion_estimators.cases.model import FactorModel
from payoffs import curved_rows


def blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.mark.parametrize(("model", "cases"), [(Posterior, None), (FactorModel, range(12))])
def test_only_the_estimators_own_algebra_is_limited(model, cases, monkeypatch):
    in_model, in_payoff, make = set(), set(), model.__init__

    def watched(*arguments):
        in_model.add(blas_threads())
        make(*arguments)

    def payoff(masks, *_):
        in_payoff.add(blas_threads())
        return curved_rows(masks)

    monkeypatch.setattr(model, "__init__", watched)
    with threadpool_limits(2, "blas"):
        budget = 100 if cases else 16
        apportion.attribute(payoff, 6, cases=cases, budget=budget, vectorized=True, repeats=0)
        assert (in_model, in_payoff, blas_threads()) == ({1}, {2}, 2)

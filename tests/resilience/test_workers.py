"""Payoffs on joblib's own workers and on a real Dask cluster."""

import sqlite3
from contextlib import closing

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

import apportion
from resilience import games

BUDGET = 3000


def run(model, **settings):
    return apportion.attribute(model, games.PLAYERS, budget=BUDGET, estimator="mc", **settings)


def assert_equals_serial(result):
    expected = games.unbroken(BUDGET)
    np.testing.assert_array_equal(result.values, expected.values)
    np.testing.assert_array_equal(result.std_errors, expected.std_errors)


def assert_loaded_once_each(folder, workers):
    loads, callers = games.lines(folder / "loads"), set(games.lines(folder / "calls"))
    assert len(callers) >= workers
    assert all(loads.count(caller) == 1 for caller in callers)


@pytest.fixture
def dask(tmp_path):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=tmp_path / "dask",
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask", n_jobs=2):
        yield


def test_joblib_workers_load_the_model_once_and_change_nothing(tmp_path):
    result = run(games.Model(tmp_path), n_jobs=2, trace=True)

    assert result.metrics.executed == len(games.lines(tmp_path / "calls"))
    assert_loaded_once_each(tmp_path, workers=1)
    np.testing.assert_array_equal(result.values, run(games.worth, trace=True).values)


def test_dask_workers_load_the_model_once_and_change_nothing(dask, tmp_path):
    assert_equals_serial(run(games.Model(tmp_path)))
    assert_loaded_once_each(tmp_path, workers=2)


def test_a_dask_worker_killed_midway_changes_nothing(dask, tmp_path):
    result = run(games.Model(tmp_path, dies_at=BUDGET // 2), fingerprint="worth")

    assert str((tmp_path / "died").readlink()) in games.lines(tmp_path / "loads")
    assert_equals_serial(result)
    assert run(games.worth, fingerprint="worth").metrics.executed == 0


def test_a_joblib_worker_killed_midway_is_an_error_and_the_run_goes_on(tmp_path):
    model = games.Model(tmp_path, dies_at=BUDGET // 2)
    with pytest.raises(apportion.BackendError, match="worker"):
        run(model, n_jobs=2, fingerprint="worth")
    result = run(model, n_jobs=2, fingerprint="worth")

    assert_equals_serial(result)
    assert result.metrics.executed < 0.65 * BUDGET


def test_a_payoff_that_fails_on_a_worker_loses_none_that_finished(log):
    def payoff(coalition):
        if len(games.lines(log)) >= 30 and not log.with_name("mended").exists():
            raise RuntimeError("out of memory")
        games.record(log, sorted(coalition))
        return games.worth(coalition)

    with pytest.raises(apportion.BackendError, match="out of memory"):
        apportion.attribute(payoff, 7, n_jobs=2, fingerprint="worth")
    log.with_name("mended").touch()
    apportion.attribute(payoff, 7, n_jobs=2, fingerprint="worth", repeats=0)

    assert len(games.lines(log)) <= 2**7 + 2


def test_workers_that_cannot_stream_have_their_replies_stored_as_they_go(home):
    """Ray's backend is a subclass of this one."""

    def stored_replies(coalition):
        with closing(sqlite3.connect(home / "store.sqlite")) as database:
            return database.execute("SELECT count(*) FROM replies").fetchone()[0]

    config = {
        "backend": {
            "kind": "function",
            "function": stored_replies,
            "fingerprint": "count",
            "repeats": 0,
        }
    }
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        _, payoffs = apportion.tabulate("a b c d e f", config)

    # The k-th call to start finds all but a round of the calls before it in the store.
    assert (np.arange(64) - np.sort(payoffs[:, 0])).max() < 4

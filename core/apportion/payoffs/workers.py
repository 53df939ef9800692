"""Runs an evaluator on joblib's workers, and so on Dask or Ray."""

import inspect
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import batched, chain, takewhile
from typing import Any

import numpy as np
from attrs import evolve

from ..contracts import Arrival, Evaluate, Evaluator
from ..errors import BackendError, CallFailed, ConfigError
from ..store.keys import extend

_PIECES_PER_WORKER = 2
_loaded: dict[bytes, Evaluate] = {}


def on_workers(evaluator: Evaluator, n_jobs: int | None, stack: ExitStack) -> Evaluator:
    """The same evaluator, spread over workers until `stack` closes, if there are several."""
    # Without joblib imported, no `parallel_config` can be in force.
    if not evaluator.parallel or (n_jobs is None and "joblib" not in sys.modules):
        return evaluator
    import joblib

    if (workers := joblib.effective_n_jobs(n_jobs)) < 2:
        return evaluator
    backend, _ = joblib.parallel.get_active_backend()
    shares_memory = getattr(backend, "supports_sharedmem", False)
    package = evaluator.evaluate if shares_memory else _package(evaluator.evaluate)
    streams = backend.supports_return_generator
    return_as = "generator_unordered" if streams else "list"
    pool = stack.enter_context(joblib.Parallel(n_jobs, return_as=return_as))

    def evaluate(inputs: Any) -> Iterator[Arrival]:
        size = min(math.ceil(len(inputs) / (_PIECES_PER_WORKER * workers)), evaluator.batch_size)
        if inspect.isgeneratorfunction(evaluator.evaluate):
            size = 1  # it gains nothing from a batch, and each reply is stored as it comes
        failures: list[Exception] = []
        starts = takewhile(lambda _: not failures, range(0, len(inputs), size))
        tasks = (joblib.delayed(_work)(package, at, inputs[at : at + size]) for at in starts)
        # Ray gives nothing back until all tasks end, so a crash would lose a whole batch.
        rounds = [tasks] if streams else batched(tasks, _PIECES_PER_WORKER * workers, strict=False)
        for arrivals, failure in chain.from_iterable(map(pool, rounds)):
            yield from arrivals
            if failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    return evolve(evaluator, evaluate=evaluate, batch_size=evaluator.batch_size * workers)


def _package(evaluate: Evaluate) -> tuple[bytes, Any]:
    import cloudpickle

    try:
        data = cloudpickle.dumps(evaluate)
    except Exception as error:
        raise ConfigError(
            f"The payoff cannot be sent to workers ({error}). Use n_jobs=1, or threads through "
            'joblib.parallel_config(backend="threading").'
        ) from error
    # joblib shares a large array between tasks, where it would copy bytes into each.
    return extend(b"", data), np.frombuffer(data, np.uint8)


def _work(package: Any, start: int, inputs: Any) -> tuple[list[Arrival], Exception | None]:
    """A failure is returned, since joblib would drop the replies of the other workers."""
    arrivals = []
    try:
        if isinstance(inputs, np.ndarray):
            inputs = np.array(inputs)
        replies: Any = (package if callable(package) else _unpack(*package))(inputs)
        if not isinstance(replies, Iterator | Sequence):
            replies = np.atleast_1d(replies)
        for position, reply in enumerate(replies):
            arrival = reply if isinstance(reply, Arrival) else Arrival(position, reply)
            arrivals.append(arrival._replace(position=start + arrival.position))
        if len(arrivals) != len(inputs):
            return [], BackendError(
                f"The backend gave {len(arrivals)} payoffs for {len(inputs)} coalitions."
            )
    except CallFailed as failure:
        return arrivals, CallFailed(start + failure.position, _portable(failure.cause))
    except Exception as error:
        return arrivals, _portable(error)
    return arrivals, None


def _unpack(name: bytes, data: Any) -> Evaluate:
    """A worker loads a model or its data once, and keeps only the latest."""
    import cloudpickle

    if (evaluate := _loaded.get(name)) is None:
        _loaded.clear()
        evaluate = _loaded[name] = cloudpickle.loads(data.tobytes())
    return evaluate


def _portable(error: Exception) -> Exception:
    import cloudpickle

    try:
        cloudpickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error

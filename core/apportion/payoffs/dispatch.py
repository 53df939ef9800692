"""Concurrent calls for a caller that is not async, or whose own event loop is running."""

import asyncio
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any

_WAKE_SECONDS = 0.2


class Dispatcher:
    """Runs coroutines on `loop`, or on a shared one in the background.

    `on_close` runs there when the dispatcher is dropped.
    """

    def __init__(
        self,
        on_close: Callable[[], Coroutine[Any, Any, None]] | None = None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self._loop = loop = loop or _background_loop(os.getpid())
        if on_close:
            weakref.finalize(
                self, lambda: asyncio.run_coroutine_threadsafe(on_close(), loop)
            ).atexit = False

    def submit[T](self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def run[T](self, call: Coroutine[Any, Any, T]) -> T:
        future = self.submit(call)
        try:
            return future.result()
        finally:
            future.cancel()

    def as_completed[T](
        self, calls: Iterable[Coroutine[Any, Any, T]], limit: int, patience: float | None = None
    ) -> Generator[T]:
        """Yield results as they come. `calls` must be lazy, since some may never be started.

        A call starts only when an earlier result has been taken, so at most `limit` results are
        ever paid for and not yet stored. After a failure none starts, and those in flight get
        `patience` seconds. After Ctrl-C, only those that have arrived are yielded.
        """
        waiting = iter(calls)
        flying: set[Future[T]] = set()
        landed: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
        failures: list[BaseException] = []

        def land(future: Future[T]) -> None:
            if not future.cancelled() and (failure := future.exception()):
                failures.append(failure)
            landed.put(future)

        try:
            while not failures:
                if len(flying) < limit and (call := next(waiting, None)):
                    flying.add(future := self.submit(call))
                    future.add_done_callback(land)
                elif flying:
                    # Ctrl-C does not always end an endless wait, and on Windows never.
                    with suppress(queue.Empty):
                        yield from _take(landed.get(timeout=_WAKE_SECONDS), flying)
                else:
                    return
            started = time.monotonic()
            while flying:
                left = patience and max(0, started + patience - time.monotonic())
                yield from _take(landed.get(timeout=left), flying)
        except queue.Empty:
            pass
        except KeyboardInterrupt:
            for future in [future for future in flying if not future.cancel()]:
                yield from _take(future, flying)
            raise
        finally:
            for future in flying:
                future.cancel()
        raise failures[0]


def _take[T](future: Future[T], flying: set[Future[T]]) -> Iterator[T]:
    flying.remove(future)
    if future.exception() is None:
        yield future.result()


@cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, kept because async clients bind to their first loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="apportion-async", daemon=True).start()
    return loop

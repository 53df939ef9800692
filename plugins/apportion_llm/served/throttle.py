"""Slows down for a server that answers 429, and speeds up again."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime

LONGEST_ASKED_PAUSE = 120.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0
_GEMINI_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


def asked_pause(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds that the server wants left before the next request, if it says."""
    for name, seconds in ("retry-after-ms", 0.001), ("retry-after", 1):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return float(delay[1]) if (delay := _GEMINI_DELAY.search(body)) else None


def backoff(failures: int) -> float:
    return min(_FIRST_PAUSE * 2.0 ** min(failures, 16), _LONGEST_PAUSE)


class Throttle:
    """As in TCP, a refusal halves the calls in flight, and each round of replies adds one."""

    def __init__(self, concurrency: int) -> None:
        self.pauses = 0
        """Since the last reply."""
        self._most = self._limit = float(concurrency)
        self._flying = 0
        self._paused_at = self._paused_until = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[float]:
        """Waits in line for room, and gives the time of sending."""
        async with self._queue:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._is_full:
                self._freed.clear()
                await (asyncio.sleep(pause) if pause > 0 else self._freed.wait())
            self._flying += 1
        try:
            yield time.monotonic()
        finally:
            self._flying -= 1
            self._freed.set()

    def speed_up(self) -> None:
        self.pauses, self._limit = 0, min(self._most, self._limit + 1 / self._limit)

    def slow_down(self, sent_at: float, pause: float | None) -> None:
        now = time.monotonic()
        # Calls that were already in flight at the last refusal bring no news.
        if sent_at >= self._paused_at:
            pause = backoff(self.pauses) if pause is None else pause
            self._limit = max(1.0, min(self._limit, self._flying) / 2)
            self._paused_at, self.pauses = now, self.pauses + 1
        self._paused_until = max(self._paused_until, now + (pause or 0.0))

    @property
    def _is_full(self) -> bool:
        return self._flying + 1 > self._limit

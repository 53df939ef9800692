"""Solves a job for async code, which can cancel it."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

from ..errors import Interrupted
from ..payoffs.functions import CALLERS_LOOP
from ..result.result import Result
from .job import Job
from .progress import reporting


async def solve_on_a_thread(make_job: Callable[[], Job], progress: bool) -> Result:
    """The job is made there too, since splitting an input can be slow."""
    cancelled = threading.Event()

    def solve(loop: asyncio.AbstractEventLoop) -> Result:
        CALLERS_LOOP.set(loop)
        job = make_job()
        plan = job.plan() if progress else None
        with reporting(progress, *((plan.expected, plan.coalitions) if plan else (0, 0))) as show:

            def on_progress(done: int) -> None:
                if cancelled.is_set():
                    raise KeyboardInterrupt
                if show:
                    show(done)

            try:
                return job.solve(progress=on_progress)
            except Interrupted as interruption:
                # A KeyboardInterrupt would end the caller's whole loop.
                raise asyncio.CancelledError(str(interruption)) from None

    solving = asyncio.ensure_future(asyncio.to_thread(solve, asyncio.get_running_loop()))
    try:
        return await asyncio.shield(solving)
    except asyncio.CancelledError:
        cancelled.set()
        with suppress(Exception):
            await solving  # which stores what was paid for, and says how to go on
        raise

"""Work spread over the cores, with results in order and only a few in memory."""

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from itertools import islice, repeat
from threading import Thread
from typing import TypeVar

import cv2
import numpy as np

from rbqe.core.errors import RbqeError

Item = TypeVar("Item")
Result = TypeVar("Result")

ITEMS_THAT_REPAY_A_PROCESS = 400
BATCH = 16
_MOST_WORKERS = 61
"""Windows allows no more."""


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """Threads start at once but share the interpreter, so a long job gets processes. `work` and `items` must pickle."""
    cores = min(cv2.getNumberOfCPUs(), _MOST_WORKERS)
    processes = min(cores, count // ITEMS_THAT_REPAY_A_PROCESS)
    executor: Executor
    if processes > 1:
        executor = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker)
    else:
        executor = ThreadPoolExecutor(cores, initializer=_keep_freed_memory)
    remaining, size = iter(items), min(BATCH, max(1, count // cores))
    batches = iter(lambda: list(islice(remaining, size)), [])
    try:
        for results in _ahead((executor.submit(_work_through, work, batch) for batch in batches), 3 * cores):
            yield from results
    except BrokenExecutor as error:
        raise RbqeError("A worker process was killed, perhaps for want of memory. Run the command again.") from error
    finally:
        executor.shutdown(cancel_futures=True)


def in_background(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """One other thread works through the items in order, while this one makes the next."""
    with ThreadPoolExecutor(1) as executor:
        yield from _ahead((executor.submit(work, item) for item in items), depth=2)


def read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """One other thread makes the next items, while this one works. No item may be None."""
    with closing(in_background(lambda _: next(items, None), repeat(None))) as fetched:
        while (item := next(fetched)) is not None:
            yield item


def _ahead(futures: Iterator[Future[Result]], depth: int) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > depth:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _work_through(work: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [work(item) for item in batch]


def _start_worker() -> None:
    cv2.setNumThreads(1)
    _keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()


def _keep_freed_memory() -> None:
    """glibc keeps freed memory only up to twice the largest block so far. Faulting the pages in again for
    every mask took a quarter of the time. This block is never touched, so it costs no memory."""
    np.empty(30_000_000, np.uint8)


def _exit_with_parent() -> None:
    """A killed parent cannot stop its workers, and they would wait for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

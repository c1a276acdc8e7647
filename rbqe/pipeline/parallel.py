"""Work spread over the cores, with results in order and only a few in memory."""

import multiprocessing
import os
import pickle
import signal
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice, repeat
from multiprocessing.queues import Queue
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

import cv2
import numpy as np

from rbqe.core.errors import RbqeError
from rbqe.core.machine import collect_garbage_rarely
from rbqe.signals.plugins import load_plugins

Item = TypeVar("Item")
Result = TypeVar("Result")

ITEMS_THAT_REPAY_A_PROCESS = 400
BATCH = 16
_MOST_WORKERS = 61
"""Windows allows no more."""
_MOST_LARGE_ITEMS = 4
_own_work: list[Callable[[Any], Any]] = []
"""In a worker process, what it does with each item."""


class Worker:
    """One thread, started at its first use. Unlike an executor's, it does not keep the program alive if it hangs."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Any] | None = None
        self._starting = Lock()

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        with self._starting:
            if self._tasks is None:
                self._tasks = SimpleQueue()
                Thread(target=_serve, args=[self._tasks], name="rbqe-worker", daemon=True).start()
                weakref.finalize(self, self._tasks.put, None)
        future: Future[Result] = Future()
        self._tasks.put(partial(_fulfil, future, work, arguments))
        return future


def _serve(tasks: SimpleQueue[Any]) -> None:
    while task := tasks.get():
        task()
        # A task that is still held would keep its worker alive.
        del task


def _fulfil(future: Future[Any], work: Callable[..., Any], arguments: Sequence[Any]) -> None:
    try:
        future.set_result(work(*arguments))
    except BaseException as error:
        future.set_exception(error)


def on_all_cores(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    count: int,
    plugins: Sequence[str] = (),
    large: bool = False,
    in_this_process: bool = False,
) -> Iterator[Result]:
    """Threads start at once but share the interpreter, so a long job gets processes. `work` and `items` must pickle.

    Of `large` items, such as volumes, only a few are worked on at once.
    """
    cores = min(cv2.getNumberOfCPUs(), _MOST_LARGE_ITEMS if large else _MOST_WORKERS)
    processes = min(cores, count // ITEMS_THAT_REPAY_A_PROCESS)
    executor: Executor
    if processes > 1 and not in_this_process:
        executor, work = _process_pool(processes, work, plugins), _do_own_work
    else:
        executor = ThreadPoolExecutor(cores, initializer=keep_freed_memory)
    remaining, size = iter(items), 1 if large else min(BATCH, max(1, count // cores))
    batches = iter(lambda: list(islice(remaining, size)), [])
    try:
        for results in _ahead((executor.submit(_work_through, work, batch) for batch in batches), 3 * cores):
            yield from results
    except BrokenExecutor as error:
        raise RbqeError("A worker process was killed, perhaps for want of memory. Run the command again.") from error
    finally:
        executor.shutdown(cancel_futures=True)


def in_background(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 1
) -> Generator[Result, None, None]:
    """Other threads work on the items, while this one makes the next. Results keep their order, up to a failure."""
    failures: list[BaseException] = []

    def unless_failed(item: Item) -> Result:
        if failures:
            raise failures[0]
        try:
            return work(item)
        except BaseException as error:
            failures.append(error)
            raise

    with ThreadPoolExecutor(threads) as executor:
        yield from _ahead((executor.submit(unless_failed, item) for item in items), depth=threads + 1)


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


def _process_pool(processes: int, work: Callable[[Any], Any], plugins: Sequence[str]) -> Executor:
    """`work` may hold the index of a large folder, so each process is sent it only once.

    It goes by a queue. As an argument it would fill the pipe, and the processes would start one after another.
    """
    # Each process has a core to itself. NumPy reads this as it is imported there.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    context = multiprocessing.get_context("spawn")
    inbox: Queue[bytes] = context.Queue()
    inbox.cancel_join_thread()
    for pickled in repeat(pickle.dumps(work), processes):
        inbox.put(pickled)
    return ProcessPoolExecutor(processes, context, _start_worker, (inbox, plugins))


def _work_through(work: Callable[[Item], Result], batch: list[Item]) -> list[Result]:
    return [work(item) for item in batch]


def _do_own_work(item: Any) -> Any:
    return _own_work[0](item)


def _start_worker(inbox: "Queue[bytes]", plugins: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_exit_with_parent, daemon=True).start()
    cv2.setNumThreads(1)
    keep_freed_memory()
    collect_garbage_rarely()
    load_plugins(plugins)
    _own_work.append(pickle.loads(inbox.get()))


def keep_freed_memory() -> None:
    """glibc keeps freed memory only up to twice the largest block so far. Faulting the pages in again for
    every mask took a quarter of the time. This block is never touched, so it costs no memory."""
    np.empty(30_000_000, np.uint8)


def _exit_with_parent() -> None:
    """A killed parent cannot stop its workers, and they would wait for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

"""Running a job on every chunk of the input: in this process, on local cores, or on a cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from threadpoolctl import threadpool_limits

from softgaz.pipeline.cluster import Cluster, ClusterTask, connect_cluster
from softgaz.text.chunking import BATCH_CHARACTERS, DocumentChunk, batch_chunks
from softgaz.text.passages import FLUSH, Flush
from softgaz.utils.errors import InputError
from softgaz.utils.progress import show_progress

READ_AHEAD_CHARACTERS = 20_000_000  # read, and therefore validated, before any output
MIN_CHARACTERS_PER_WORKER = BATCH_CHARACTERS
QUEUED_BATCHES_PER_WORKER = 3
IDLE_TIMEOUT_SECONDS = 10  # until a loky worker exits, so that none outlives a killed parent

type Job[T] = Callable[[Sequence[DocumentChunk]], Sequence[T]]  # picklable; a result per chunk
type _Pool = tuple[Executor | Cluster, Callable[[], int]]  # and a function that counts its workers


def _initialize_worker() -> None:
    """Use one thread, leave Ctrl-C to the parent, and exit if the parent is killed."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def _start_processes(count: int, *, may_fork: bool) -> Iterator[_Pool]:
    """Start `count` workers, by fork where that is safe, since a fork inherits the loaded model.

    Otherwise loky starts new interpreters. Unlike spawn and forkserver, it does not import the
    caller's script again, which therefore needs no main guard.
    """
    executor: Executor
    if may_fork and sys.platform == "linux" and threading.active_count() == 1:
        executor = ProcessPoolExecutor(
            count, multiprocessing.get_context("fork"), _initialize_worker
        )
    else:
        import loky

        executor = loky.ProcessPoolExecutor(
            count, initializer=_initialize_worker, timeout=IDLE_TIMEOUT_SECONDS
        )
    try:
        with executor:
            yield executor, lambda: count
    except BrokenExecutor:
        raise InputError("a worker was killed, perhaps for lack of memory. Lower --jobs.") from None


def _map_in_pool[T](
    pool: _Pool, job: Job[T], batches: Iterable[list[DocumentChunk] | Flush]
) -> Iterator[tuple[Sequence[DocumentChunk], Sequence[T]]]:
    executor, count_workers = pool
    pending: deque[tuple[list[DocumentChunk], Future[Sequence[T]] | ClusterTask]] = deque()
    try:
        for batch in chain(batches, [FLUSH]):
            if batch is not FLUSH:
                pending.append((batch, executor.submit(job, batch)))
            while len(pending) > (
                0 if batch is FLUSH else QUEUED_BATCHES_PER_WORKER * count_workers()
            ):
                chunks, future = pending.popleft()
                yield chunks, future.result()
    finally:
        for _, future in pending:
            future.cancel()


@dataclass(frozen=True)
class WorkerPool:
    """Where jobs run."""

    job_count: int | None = None  # the default is as many cores as the input's size justifies
    scheduler: str | None = None  # the address of a Dask cluster
    is_multithreaded: bool = False  # whether the job uses all cores by itself
    model_directory: Path | None = None  # which a cluster's workers receive
    model_checksum: str = ""

    def _map_batches[T](
        self, job: Job[T], batches: Iterable[list[DocumentChunk] | Flush], size: int
    ) -> Iterator[tuple[Sequence[DocumentChunk], Sequence[T]]]:
        core_count = 1 if self.is_multithreaded else os.process_cpu_count() or 1
        count = self.job_count or min(core_count, size // MIN_CHARACTERS_PER_WORKER)
        if self.scheduler:
            with connect_cluster(
                self.scheduler, self.model_directory, self.model_checksum
            ) as cluster:
                yield from _map_in_pool(
                    (cluster, lambda: max(2, cluster.count_threads())), job, batches
                )
        elif count > 1 and not multiprocessing.current_process().daemon:  # a daemon has no children
            with _start_processes(count, may_fork=not self.is_multithreaded) as pool:
                yield from _map_in_pool(pool, job, batches)
        else:
            yield from ((batch, job(batch)) for batch in batches if batch is not FLUSH)

    def map[T](
        self, job: Job[T], chunks: Iterable[DocumentChunk | Flush], total_bytes: int | None = None
    ) -> Iterator[tuple[DocumentChunk, T]]:
        """Yield each of `chunks` with its result, in order. `total_bytes` scales the progress."""
        batches, size = batch_chunks(chunks), 0
        buffered: deque[list[DocumentChunk] | Flush] = deque()
        for batch in batches:
            buffered.append(batch)
            if (
                batch is FLUSH
                or (size := size + sum(c.size for c in batch)) >= READ_AHEAD_CHARACTERS
            ):
                break
        drained = (buffered.popleft() for _ in range(len(buffered)))
        with show_progress(
            total_bytes, "tagging" if size > BATCH_CHARACTERS else "", "B"
        ) as advance:
            for done, results in self._map_batches(job, chain(drained, batches), size):
                yield from zip(done, results, strict=True)
                advance(sum(len(p.text.encode(errors="replace")) for c in done for p in c.passages))

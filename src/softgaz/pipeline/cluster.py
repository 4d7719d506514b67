"""Running jobs on a Dask cluster, whose workers receive the model from the client."""

import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from softgaz.storage.archive import pack_directory, unpack_directory
from softgaz.storage.atomic import write_atomically
from softgaz.utils.errors import InputError, format_missing_extra
from softgaz.utils.log import logger

TASK_RETRIES = 2
POLL_SECONDS = 2
NO_WORKER_TIMEOUT_SECONDS = 60
RECEIVED_MODELS: dict[str, Path] = {}  # in a worker: the directory of each model, by checksum


def _run_task(task: bytes) -> Any:
    """The client serializes the task itself, since the scheduler would otherwise load the model."""
    job, batch = pickle.loads(task)
    return job(batch)


def _receive_model(checksum: str, content: bytes, worker_directory: str) -> None:
    directory = Path(worker_directory) / f"softgaz-{checksum}"
    if not directory.exists():
        with write_atomically(directory) as temp_path:
            unpack_directory(content, temp_path)
    RECEIVED_MODELS[checksum] = directory


def _build_model_plugin(directory: Path, checksum: str) -> Any:
    """The scheduler gives a plugin to every worker, including those that join or restart later."""
    from distributed import WorkerPlugin

    content = pack_directory(directory)

    def setup(_: object, worker: Any) -> None:
        _receive_model(checksum, content, worker.local_directory)

    return type("ModelPlugin", (WorkerPlugin,), {"setup": setup})()


class ClusterTask(NamedTuple):
    """A submitted task."""

    cluster: Cluster
    future: Any

    def result(self) -> Any:
        """Wait for the result, as long as the cluster has workers."""
        idle_since = time.monotonic()
        while True:
            with suppress(TimeoutError):
                return self.future.result(POLL_SECONDS)
            if self.cluster.count_threads():
                idle_since = time.monotonic()
            elif time.monotonic() - idle_since > NO_WORKER_TIMEOUT_SECONDS:
                raise InputError(
                    f"the Dask cluster has had no workers for {NO_WORKER_TIMEOUT_SECONDS} seconds. "
                    "Start some, and run the command again."
                )

    def cancel(self) -> None:
        """Release the task."""
        self.future.release()


class Cluster(NamedTuple):
    """A connected Dask client. Dask reassigns the tasks of a worker that dies."""

    client: Any

    def submit(self, job: Callable[[Any], Any], batch: object) -> ClusterTask:
        """Start `job` on `batch`."""
        task = pickle.dumps((job, batch))
        return ClusterTask(
            self, self.client.submit(_run_task, task, pure=False, retries=TASK_RETRIES)
        )

    def count_threads(self) -> int:
        """Return the number of worker threads."""
        if self.client.status != "running":
            raise ConnectionError("the connection was closed")
        return sum(self.client.nthreads().values())


@contextmanager
def connect_cluster(address: str, directory: Path | None, checksum: str) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`, and send its workers the model in `directory`."""
    if not find_spec("distributed"):
        raise InputError(format_missing_extra("--scheduler", "dask"))
    from distributed import Client, KilledWorker

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    plugin_name = f"softgaz-{client.id}"
    try:
        if not (cluster := Cluster(client)).count_threads():
            logger.warning(f"{address} has no workers. Waiting {NO_WORKER_TIMEOUT_SECONDS} seconds")
        if directory:
            client.register_plugin(_build_model_plugin(directory, checksum), plugin_name)
        yield cluster
    except KilledWorker:
        raise InputError("several workers died on one task, perhaps for lack of memory") from None
    except ImportError as error:
        raise InputError(f"the cluster needs the same installation of softgaz: {error}") from None
    except (CancelledError, OSError) as error:
        is_socket_error = isinstance(error, ConnectionError) and not isinstance(
            error, BrokenPipeError
        )
        if isinstance(error, OSError) and error.errno and not is_socket_error:  # of a local file
            raise
        raise InputError(f"lost the connection to the Dask scheduler at {address}") from None
    finally:
        if client.status == "running":
            with suppress(OSError, ValueError):
                client.unregister_worker_plugin(plugin_name)
        client.close(POLL_SECONDS)

"""A pool of single-threaded worker processes, each holding one object that answers tasks.

Workers are fresh interpreters, so a user's script needs no `__main__` guard. They write no files,
and they leave as soon as their parent does, however it ends.
"""

import os
import pickle
import pkgutil
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Self

from gwcensus.runtime.errors import GwcensusError

# One thread each: sums then run in one order on any number of cores, and no pool spins on a busy machine.
ONE_THREAD = dict.fromkeys(("NPROC", "PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
ON_ONE_CORE = ONE_THREAD | {"JAX_PLATFORMS": "cpu"}
# Ctrl-C and a scheduler's SIGTERM reach every process. Only the parent acts on them.
_START = (
    "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); signal.signal(signal.SIGTERM, signal.SIG_IGN); "
    "from gwcensus.runtime.worker_main import serve; serve()"
)


def worker_environment() -> dict[str, str]:
    return os.environ | ON_ONE_CORE | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


class Workers:
    """`handler` names a class as "module:Class". With no processes, tasks run in this one."""

    def __init__(self, handler: str, processes: int) -> None:
        self._handler, self._local = handler, None
        self._threads = ThreadPoolExecutor(max(processes, 1))
        command, pipe = [sys.executable, "-P", "-c", _START, handler], subprocess.PIPE
        self._processes = [
            subprocess.Popen(command, stdin=pipe, stdout=pipe, env=worker_environment()) for _ in range(processes)
        ]
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    @property
    def remote(self) -> bool:
        return bool(self._processes)

    def set_up(self, argument: object) -> None:
        """Build the handler from `argument` in every worker."""
        if not self._processes:
            self._local = pkgutil.resolve_name(self._handler)(argument)
        list(self._threads.map(lambda process: self._ask(process, argument), self._processes))

    def submit(self, task: object) -> Future[Any]:
        return self._threads.submit(self._local or (lambda t: self._ask(self._idle.get(), t)), task)

    def _ask(self, process: subprocess.Popen[bytes], message: object) -> Any:
        assert process.stdin and process.stdout
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise GwcensusError(
                f"a worker process stopped with status {process.wait()}; if it printed nothing, it probably ran "
                "out of memory. Run the same command again to resume."
            ) from error
        finally:
            self._idle.put(process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            with suppress(OSError), process:  # closes the pipes, which may hold half a task
                pass

"""Running a call in a process of its own, which can be stopped and whose death harms nothing."""

import asyncio
import pickle
import signal
import sys
import tempfile
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from surrogate_common.errors import SurrogateError

from . import worker
from .worker import GRACE_SECONDS, LENGTH, Returned, kill_process_tree

Call: TypeAlias = Callable[..., Any]  # picklable, and takes the keyword `report`

_SERVE = f"from {worker.__name__} import serve; serve()"
_KEPT_OUTPUT = 20_000  # bytes


class Stopped(Exception):
    """The job was stopped on request."""


class JobProcess:
    """One call, to be run in a new process."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.output = ""  # the end of what the process printed
        self.stopping = asyncio.Event()

    async def run(self, receive: Callable[[Any], None] = lambda event: None) -> Any:
        """The result, or else `Stopped` or a `SurrogateError`. However it ends, its processes are gone."""
        with tempfile.TemporaryFile() as printed:
            process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-c", _SERVE, stdin=PIPE, stdout=PIPE, stderr=printed
            )
            stopper = asyncio.create_task(self._stop_on_request(process))
            try:
                reply = await self._exchange(process, receive)
                await process.wait()
            finally:
                stopper.cancel()
                _kill(process)
                await process.communicate()
            printed.seek(max(0, printed.tell() - _KEPT_OUTPUT))
            self.output = printed.read().decode(errors="replace").strip()
        if isinstance(reply, Returned):
            return reply.value
        if self.stopping.is_set():
            raise Stopped
        raise reply or self._crash_error(process.returncode or 0)

    def stop(self) -> None:
        """Interrupt the call, and kill its processes if they outlast the grace period."""
        self.stopping.set()

    async def _exchange(
        self, process: Process, receive: Callable[[Any], None]
    ) -> Returned | SurrogateError | None:
        assert process.stdin and process.stdout
        process.stdin.write(pickle.dumps(self.call))
        with suppress(asyncio.IncompleteReadError):
            while True:
                (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
                message = pickle.loads(await process.stdout.readexactly(length))
                if isinstance(message, Returned | SurrogateError):
                    return message
                receive(message)
                await asyncio.sleep(0)  # a flood of events must not hold up the keys
        return None

    async def _stop_on_request(self, process: Process) -> None:
        await self.stopping.wait()
        assert process.stdin
        process.stdin.close()
        await asyncio.sleep(
            1.25 * GRACE_SECONDS
        )  # by now it has ended itself, unless it is stuck outside Python
        _kill(process)

    def _crash_error(self, status: int) -> SurrogateError:
        if status < 0:
            hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
            cause = f"The job was ended by signal {-status} ({signal.strsignal(-status)}){hint}."
            return SurrogateError(cause, "What was finished is kept; start it again to go on.")
        last_line = self.output.rpartition("\n")[2][:300] or f"it ended early with status {status}"
        return SurrogateError(f"The job crashed: {last_line}", "Press l for the details.")


def _kill(process: Process) -> None:
    if process.returncode is None:
        kill_process_tree(process.pid)

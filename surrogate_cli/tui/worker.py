"""The process that does a job. It reads one pickled call, and writes events and then its result."""

import os
import pickle
import signal
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from surrogate_common.errors import Stale, SurrogateError, explain_failure

LENGTH = struct.Struct("!Q")  # comes before each message
GRACE_SECONDS = 1.0  # seconds that an interrupted job has to tidy up


@dataclass(frozen=True)
class Returned:
    """A call's result, as opposed to one of its events."""

    value: object


def kill_process_tree(pid: int) -> None:
    """Kill a process and all its descendants."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        leader = psutil.Process(pid)
        for member in (*leader.children(recursive=True), leader):
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _stop_when_closed(requests: int) -> None:
    """The application closes this pipe to stop the job, and the system does if the application dies."""
    os.read(requests, 1)
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(GRACE_SECONDS)
    kill_process_tree(os.getpid())


def serve() -> None:
    """Run the call that arrives on stdin, and end the process."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # libraries print too
    signal.signal(signal.SIGINT, signal.default_int_handler)
    call, lock = pickle.load(requests), threading.Lock()
    threading.Thread(target=_stop_when_closed, args=(requests.fileno(),), daemon=True).start()

    def send(message: object) -> None:
        body = pickle.dumps(message)
        with lock:
            replies.write(LENGTH.pack(len(body)) + body)
            replies.flush()

    try:
        send(Returned(call(report=send)))
    except KeyboardInterrupt:
        pass
    except Exception as error:
        if (failure := explain_failure(error)) is None:
            raise
        # The failure's own class might live in a module that imports torch.
        kind = Stale if isinstance(failure, Stale) else SurrogateError
        send(kind(failure.cause, failure.cure))
    os._exit(0)  # unloading torch takes longer than some jobs

"""The real `surrogate tui`, driven through a pseudo-terminal."""

import atexit
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import psutil

SURROGATE = [sys.executable, "-m", "surrogate_cli"]
ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=$]*[a-zA-Z]")
UP = "\x1b[A"
ENTER, TAB, DOWN, BACKSPACE, STOP, QUIT, F1 = "\r", "\t", "\x1b[B", "\x7f", "\x03", "\x11", "\x1bOP"


class Session:
    def __init__(self, work, columns, rows):
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        began = time.perf_counter()
        self.process = subprocess.Popen([*SURROGATE, "tui", work], stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        atexit.register(self.process.kill)
        self.read(30, "Next: Train|Generate")
        self.first_screen = time.perf_counter() - began

    def read(self, seconds, until=None):
        """What is drawn in this time, or up to the pattern `until`."""
        deadline, drawn = time.perf_counter() + seconds, bytearray()
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self.terminal], [], [], left)[0]:
                chunk = os.read(self.terminal, 2**16)
                drawn += chunk
                if until and re.search(until.encode(), ESCAPES.sub(b"", drawn[-len(chunk) - 500 :])):
                    return drawn
        if until:
            raise TimeoutError(f"'{until}' did not appear")
        return drawn

    def shows(self, pattern, seconds):
        with suppress(TimeoutError):
            return bool(self.read(seconds, pattern))
        return False

    def press(self, keys, answer, patience=30, rest=0.3):
        """Seconds until the screen shows `answer`."""
        began = time.perf_counter()
        os.write(self.terminal, keys.encode())
        self.read(patience, answer)
        seconds = time.perf_counter() - began
        self.read(rest)
        return seconds

    def quit(self):
        """The processes that outlive it."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        os.write(self.terminal, QUIT.encode())
        with suppress(OSError):  # the terminal's other end has closed
            self.read(10)
        self.process.wait()
        os.close(self.terminal)
        return [member for member in family if member.is_running()]

"""`gridzoo serve` as a real process."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(*arguments):
    """Yields its URL."""
    command = [sys.executable, "-m", "gridzoo", "serve", "--port", "0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            assert line.startswith("Serving on http://127.0.0.1:"), line + server.stderr.read()
            yield line.split()[-1]
        finally:
            server.kill()

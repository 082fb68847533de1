"""Standard output and standard error, either of which may be full, closed or hung up."""

import os
import sys
from typing import TextIO

from edge_bss.errors import EdgeBssError


def say(text: str) -> None:
    """Print a result at once."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise  # The reader has had enough, and click ends quietly.
    except OSError as error:
        _silence(sys.stdout)
        raise EdgeBssError(f"cannot write standard output: {error.strerror}; send it elsewhere") from error


def warn(message: str) -> None:
    tell(f"warning: {message}")


def tell(message: str) -> None:
    """A remark that nobody can read must not end a recording."""
    try:
        if sys.stderr:
            print(f"edge-bss: {message}", file=sys.stderr)
    except OSError:
        _silence(sys.stderr)


def _silence(stream: TextIO) -> None:
    """Otherwise Python fails once more at exit, on what is left in the buffer."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)

"""Where `edge-bss run` starts its engine process: the daemon's engine, joined to the kernel cache."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from edge_bss.daemon.engine.process import serve
from edge_bss.errors import EdgeBssError

if TYPE_CHECKING:
    from edge_bss.runtime.machine.kernel import KernelKey, Kernels

_BOARD_REMEDY = (
    "a package holds kernels only for the window and the mics that it was built with. Set processing.window_s and "
    "[capture] back to those, or on a PC run `edge-bss package` with the --window and --mics that you want, and "
    "install that here"
)


def load_kernels(keys: Iterable["KernelKey"], bundle: str | None) -> "Kernels":
    from edge_bss import api
    from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE

    try:
        return api.load_kernels(keys, bundle)
    except EdgeBssError as error:
        if INSTALLED_BUNDLE.is_dir() and Path(bundle or INSTALLED_BUNDLE) == INSTALLED_BUNDLE:
            cause = str(error).partition("; ")[0]  # Without its remedy, which takes a compiler.
            raise EdgeBssError(f"{cause}; {_BOARD_REMEDY}") from error
        raise


if __name__ == "__main__":
    serve(load_kernels)

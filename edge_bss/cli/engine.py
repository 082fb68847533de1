"""Where `edge-bss run` starts its engine process: the daemon's engine, joined to the kernel cache."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from edge_bss.daemon.engine.process import serve

if TYPE_CHECKING:
    from edge_bss.runtime.machine.kernel import KernelKey, Kernels


def load_kernels(keys: Iterable["KernelKey"], bundle: str | None) -> "Kernels":
    from edge_bss import api

    return api.load_kernels(keys, bundle)


if __name__ == "__main__":
    serve(load_kernels)

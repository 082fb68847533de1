"""A process that fills the cache. Any number can run at once: a lock on each kernel shares out the work."""

import shutil
import sys
from contextlib import suppress

import msgspec
from filelock import FileLock, Timeout

from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import cache_folder, read_cached
from edge_bss.compiler.targets import Target
from edge_bss.runtime.machine.kernel import KernelKey


def fill_cache(keys: list[KernelKey], target: Target) -> None:
    for wait in (False, True):  # First what nobody is working on, then whatever another worker left undone.
        for key in keys:
            folder = cache_folder(key, target)
            with suppress(Timeout), FileLock(f"{folder}.lock", blocking=wait):
                if read_cached(key, target) is None:
                    from edge_bss.compiler.build import compile_program, program_for  # Waiting needs no JAX.

                    shutil.rmtree(folder, ignore_errors=True)
                    write_bundle(folder, {key: compile_program(program_for(key), target)}, target)


if __name__ == "__main__":
    try:
        fill_cache(*msgspec.json.decode(sys.argv[1], type=tuple[list[KernelKey], Target]))
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"cannot write to the kernel cache: {error}")

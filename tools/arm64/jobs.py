"""Prepares the folder that a job of `guest.py` works from."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.runtime.stream.processor import kernel_keys
from edge_bss.runtime.stream.stages import Setup


@contextmanager
def processor_job(options: dict, audio: np.ndarray, **details: object) -> Iterator[Path]:
    """`options` are the processor's; its kernels are cross-compiled for the Cortex-A53."""
    target = Target.named("raspberry-pi")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_bundle(folder / "bundle", cached_kernels(kernel_keys(Setup(**options)), target), target)
        np.save(folder / "audio.npy", audio)
        (folder / "job.json").write_text(json.dumps({"processor": options, **details}))
        yield folder

"""What runs under qemu. Each job takes a folder that holds a bundle and its input."""

import json
import pickle
import sys
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np

from edge_bss import Processor
from edge_bss.dimensions import HOP_SAMPLES, RATE_HZ
from edge_bss.runtime.machine.bundle import load_bundle
from edge_bss.runtime.machine.kernel import CompiledKernel, Kernel, KernelKey, Snapshot
from edge_bss.runtime.stream.timing import Postponing
from tools.arm64 import probe


def call_kernel(folder: Path) -> None:
    key = msgspec.json.decode((folder / "job.json").read_bytes(), type=KernelKey)
    compiled = load_bundle(folder / "bundle", [key])[key]
    kernel, random = Kernel(compiled), np.random.default_rng(0)
    kernel(**{port.name: random.uniform(0.1, 1, port.shape) for port in compiled.ports.inputs})
    with probe.counted():
        kernel()
        probe.lap()


def stream_hops(folder: Path) -> None:
    """One lap for each hop and each run of the slow path. Prints which laps are the slow path's."""
    job = json.loads((folder / "job.json").read_bytes())
    executor = Postponing()
    processor = Processor(**job["processor"], bundle=folder / "bundle", executor=executor)
    audio = np.load(folder / "audio.npy")
    hops = list(audio.reshape(-1, HOP_SAMPLES, audio.shape[1]))
    settled = job["settling_s"] * RATE_HZ // HOP_SAMPLES

    def feed(hops: list[np.ndarray]) -> list[bool]:
        slow = []
        for hop in hops:
            processor.process(hop)
            probe.lap()
            slow.append(False)
            if executor.waiting:
                executor.waiting.pop()()
                probe.lap()
                slow.append(True)
        return slow

    feed(hops[:settled])
    with probe.counted():
        slow = feed(hops[settled:])
    print(json.dumps(slow))


def count_recording(folder: Path) -> None:
    if find_spec("jax") or find_spec("iree.compiler"):
        sys.exit("This Python has JAX or the compiler, so it does not stand for a board.")
    job = json.loads((folder / "job.json").read_bytes())
    processor = Processor(**job["processor"], bundle=folder / "bundle")
    records = processor.process(np.load(folder / "audio.npy")).records + processor.flush().records
    print(msgspec.json.encode(records).decode())


def take_step(compiled: CompiledKernel, state: Snapshot, inputs: Snapshot) -> Snapshot:
    """The outputs and the new state."""
    kernel = Kernel(compiled)
    kernel.restore(state)
    outputs = kernel(**inputs)
    results = {port.name: attrgetter(port.name)(outputs).copy() for port in compiled.ports.outputs}
    return results | {f"state {name}": part for name, part in kernel.snapshot().items()}


def take_steps(folder: Path) -> None:
    calls = pickle.loads((folder / "calls.pickle").read_bytes())
    kernels = load_bundle(folder / "bundle", [key for key, _, _ in calls])
    results = [take_step(kernels[key], state, inputs) for key, state, inputs in calls]
    (folder / "results.pickle").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    jobs = {"kernel": call_kernel, "hops": stream_hops, "count": count_recording, "steps": take_steps}
    jobs[sys.argv[1]](Path(sys.argv[2]))

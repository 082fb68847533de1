"""The processors that kernels are compiled for, and IREE's flags for them."""

from typing import NamedTuple

from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.bundle import this_machine


class _Processor(NamedTuple):
    name: str
    vector_bytes: int


# Below x86-64-v3, log, exp and tanh are seven times slower. Code for the A53 runs on every 64-bit Raspberry Pi.
_PROCESSORS = {"x86_64": _Processor("x86-64-v3", 32), "aarch64": _Processor("cortex-a53", 16)}
TARGET_NAMES = ("pc", "raspberry-pi")


class Target(NamedTuple):
    machine: str

    @staticmethod
    def named(name: str) -> "Target":
        """`pc` is the machine that this runs on."""
        machine = {"pc": this_machine(), "raspberry-pi": "aarch64"}[name]
        if machine not in _PROCESSORS:
            raise EdgeBssError(f"edge-bss needs a 64-bit x86 or Arm system, but this one is {machine}")
        return Target(machine)

    @property
    def flags(self) -> list[str]:
        processor = _PROCESSORS[self.machine]
        return [
            "--iree-hal-target-device=local",
            "--iree-hal-local-target-device-backends=llvm-cpu",
            f"--iree-llvmcpu-target-triple={self.machine}-unknown-linux-gnu",
            f"--iree-llvmcpu-target-cpu={processor.name}",
            # These three halve the instructions of a per-bin kernel on one core.
            "--iree-llvmcpu-disable-distribution",
            f"--iree-llvmcpu-target-vector-width-in-bytes={2 * processor.vector_bytes}",
            "--iree-llvmcpu-loop-unrolling",
            "--iree-llvmcpu-reassociate-fp-reductions",  # Vectorises sums over the last axis.
            "--iree-llvmcpu-stack-allocation-limit=262144",
            # These two take 40% off the time to compile.
            "--verify=false",
            "--iree-opt-const-eval=false",
            "--iree-llvmcpu-debug-symbols=false",
            "--iree-vm-bytecode-module-strip-source-map",
        ]

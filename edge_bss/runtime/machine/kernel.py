"""Calls one compiled kernel, with no allocation and as little Python as possible per call."""

import ctypes
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from iree import runtime
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Shape = tuple[int, ...]


class KernelKey(NamedTuple):
    """Names the `Program` that `edge_bss.kernels.<name>(**sizes)` returns."""

    name: str
    sizes: tuple[tuple[str, int | str], ...]

    @staticmethod
    def of(name: str, /, **sizes: int | str) -> "KernelKey":
        return KernelKey(name, tuple(sorted(sizes.items())))

    def __str__(self) -> str:
        return ",".join([self.name, *(f"{size}={value}" for size, value in self.sizes)])


@dataclass(frozen=True)
class CompiledKernel:
    """Machine code for `(*inputs, *state, *output storage, *state storage)`, and the state that it starts from."""

    code: bytes
    input_shapes: list[Shape]
    output_shapes: list[Shape]
    initial_state: list[Floats]


Kernels = Mapping[KernelKey, CompiledKernel]


@cache
def _device() -> tuple[Any, Any]:
    if platform.libc_ver()[0] == "glibc":
        # Keep freed temporaries in the heap, or each call page-faults them in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 64 << 20)
    return runtime.VmInstance(), runtime.get_driver("local-sync").create_default_device()


class Buffer:
    """Memory that both IREE and NumPy see."""

    def __init__(self, shape: Shape) -> None:
        _, device = _device()
        self.view = device.allocator.allocate_buffer_copy(
            memory_type=runtime.MemoryType.DEVICE_LOCAL | runtime.MemoryType.HOST_VISIBLE,
            allowed_usage=runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING,
            device=device,
            buffer=np.zeros(shape, np.float32),
            element_type=runtime.HalElementType.FLOAT_32,
        )
        self.array: Floats = self.view.map().asarray(shape, np.dtype(np.float32))


def _argument_list(buffers: list[Buffer]) -> Any:
    arguments = runtime.VmVariantList(len(buffers))
    for buffer in buffers:
        arguments.push_ref(buffer.view.ref)
    return arguments


class Kernel:
    """A running kernel with a state of its own.

    `inputs` and `outputs` are the very memory that the machine code reads and writes: an input keeps its value
    until it is written again, and the next call overwrites the outputs. Kernels that work on the same data are
    given the same buffers, which stand for their first inputs and outputs.
    """

    def __init__(self, compiled: CompiledKernel, inputs: Sequence[Buffer] = (), outputs: Sequence[Buffer] = ()) -> None:
        instance, device = _device()
        module = runtime.VmModule.copy_buffer(instance, compiled.code)
        self._context = runtime.VmContext(instance, modules=[runtime.create_hal_module(instance, device), module])
        self._function = module.lookup_function("main")
        self._initial_state = compiled.initial_state
        inputs = [*inputs, *map(Buffer, compiled.input_shapes[len(inputs) :])]
        outputs = [*outputs, *map(Buffer, compiled.output_shapes[len(outputs) :])]
        # Two copies of the state take turns as the old and the new one.
        self._states = first, second = [[Buffer(part.shape) for part in self._initial_state] for _ in range(2)]
        self._arguments = [
            _argument_list(inputs + old + outputs + new) for old, new in ((first, second), (second, first))
        ]
        self._results = runtime.VmVariantList(len(outputs) + len(first))
        self._turn = 0
        self.inputs = [buffer.array for buffer in inputs]
        self.outputs = [buffer.array for buffer in outputs]
        self.reset()

    @property
    def state(self) -> list[Floats]:
        """The leaves of the current state, writable, in JAX's flattening order."""
        return [buffer.array for buffer in self._states[self._turn]]

    def reset(self) -> None:
        for part, initial in zip(self.state, self._initial_state, strict=True):
            part[...] = initial

    def write(self, first: int, *inputs: ArrayLike) -> None:
        """Copy in the inputs from this index on, for later calls."""
        for storage, value in zip(self.inputs[first : first + len(inputs)], inputs, strict=True):
            storage[...] = value

    def __call__(self, *inputs: ArrayLike) -> list[Floats]:
        """Copy in the first inputs, leave the others as they are, and take one step."""
        for index, value in enumerate(inputs):
            self.inputs[index][...] = value
        self._context.invoke(self._function, self._arguments[self._turn], self._results)
        self._turn ^= 1
        return self.outputs

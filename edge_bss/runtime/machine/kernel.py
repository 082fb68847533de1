"""Calls one compiled kernel, with no allocation and as little Python as possible per call."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from iree import runtime
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Shape = tuple[int, ...]
Snapshot = dict[str, Floats]  # Copies of buffers, by port.


class KernelKey(NamedTuple):
    """Names the `Program` that `edge_bss.kernels.<name>(**sizes)` returns."""

    name: str
    sizes: tuple[tuple[str, int | str], ...]

    @staticmethod
    def of(name: str, /, **sizes: int | str) -> "KernelKey":
        return KernelKey(name, tuple(sorted(sizes.items())))

    def __str__(self) -> str:
        return ",".join([self.name, *(f"{size}={value}" for size, value in self.sizes)])


class Port(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    shape: Shape
    shared: bool = False


class Ports(msgspec.Struct, frozen=True):
    inputs: list[Port]
    state: list[Port]
    outputs: list[Port]

    def argument_shapes(self) -> list[Shape]:
        """The machine code also takes the storage for its outputs and its new state."""
        return [port.shape for port in (*self.inputs, *self.state, *self.outputs, *self.state)]


@dataclass(frozen=True)
class CompiledKernel:
    code: bytes
    ports: Ports
    initial_state: Snapshot


Kernels = Mapping[KernelKey, CompiledKernel]


@cache
def _device() -> tuple[Any, Any]:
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


class SharedBuffers:
    """The ports that a stage's kernels declare as `Shared`: one buffer for each name, which starts as zeros."""

    def __init__(self) -> None:
        self._buffers: dict[str, Buffer] = {}
        self.arrays: dict[str, Floats] = {}

    def buffer_for(self, port: Port) -> Buffer:
        if port.name not in self._buffers:
            self._buffers[port.name] = Buffer(port.shape)
            self.arrays[port.name] = self._buffers[port.name].array
        if (shape := self.arrays[port.name].shape) != port.shape:
            raise TypeError(f"one kernel shares {port.name} as {shape}, and another as {port.shape}")
        return self._buffers[port.name]

    def clear(self) -> None:
        for array in self.arrays.values():
            array[...] = 0

    def snapshot(self, *names: str) -> Snapshot:
        """Of these ports, with all their parts."""
        return {name: array.copy() for name, array in self.arrays.items() if name.partition(".")[0] in names}

    def restore(self, snapshot: Snapshot) -> None:
        _copy_in(self.arrays, snapshot)


class Kernel:
    """A running kernel with a state of its own.

    `inputs` and `outputs` have an attribute for each port, as in `inputs.live` or `outputs.cross.re`. They are the very
    memory that the machine code reads and writes: an input keeps its value until it is written again, and the next call
    overwrites the outputs.
    """

    def __init__(self, compiled: CompiledKernel, shared: SharedBuffers | None = None) -> None:
        instance, device = _device()
        module = runtime.VmModule.copy_buffer(instance, compiled.code)
        self._context = runtime.VmContext(instance, modules=[runtime.create_hal_module(instance, device), module])
        self._function = module.lookup_function("main")
        self._initial_state = compiled.initial_state
        ports, shared = compiled.ports, shared or SharedBuffers()
        # Two copies of the state take turns as the old and the new one.
        inputs, outputs, first, second = (
            {port.name: shared.buffer_for(port) if port.shared else Buffer(port.shape) for port in group}
            for group in (ports.inputs, ports.outputs, ports.state, ports.state)
        )
        self._arguments = [
            _argument_list(inputs, first, outputs, second),
            _argument_list(inputs, second, outputs, first),
        ]
        self._results = runtime.VmVariantList(len(outputs) + len(first))
        self._turn = 0
        self._inputs, self._states = _arrays(inputs), [_arrays(first), _arrays(second)]
        self.inputs, self.outputs = _namespace(self._inputs), _namespace(_arrays(outputs))
        self.reset()

    def __call__(self, **inputs: ArrayLike) -> SimpleNamespace:
        """Copy in these inputs, leave the others as they are, take one step, and return `outputs`."""
        for name, value in inputs.items():
            self._inputs[name][...] = value
        self._context.invoke(self._function, self._arguments[self._turn], self._results)
        self._turn ^= 1
        return self.outputs

    def write(self, **inputs: ArrayLike) -> None:
        """Copy in these inputs, for later calls."""
        _copy_in(self._inputs, inputs)

    def snapshot(self) -> Snapshot:
        """Of the state."""
        return {name: array.copy() for name, array in self._states[self._turn].items()}

    def restore(self, snapshot: Snapshot) -> None:
        """Set the state, or some parts of it."""
        _copy_in(self._states[self._turn], snapshot)

    def reset(self) -> None:
        self.restore(self._initial_state)


def slide(window: Floats, newest: ArrayLike) -> None:
    """Move a buffer on by one along its first axis."""
    window[:-1] = window[1:]
    window[-1] = newest


def _argument_list(*groups: Mapping[str, Buffer]) -> Any:
    buffers = [buffer for group in groups for buffer in group.values()]
    arguments = runtime.VmVariantList(len(buffers))
    for buffer in buffers:
        arguments.push_ref(buffer.view.ref)
    return arguments


def _arrays(buffers: Mapping[str, Buffer]) -> dict[str, Floats]:
    return {name: buffer.array for name, buffer in buffers.items()}


def _copy_in(arrays: Mapping[str, Floats], values: Mapping[str, ArrayLike]) -> None:
    for name, value in values.items():
        arrays[name][...] = value


def _namespace(arrays: Mapping[str, Floats]) -> SimpleNamespace:
    root = SimpleNamespace()
    for name, array in arrays.items():
        *parents, leaf = name.split(".")
        branch = root
        for parent in parents:
            branch = vars(branch).setdefault(parent, SimpleNamespace())
        setattr(branch, leaf, array)
    return root

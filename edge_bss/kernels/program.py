"""What a kernel module hands to the compiler: a pure step, whose annotations declare its ports.

A step is `step(state, *, name, ...) -> (state, outputs)`, or `step(*, name, ...) -> outputs` if it keeps nothing. The
state and the outputs are NamedTuples. Each array is a float32 port, named by its path: `live`, `weights.re`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin

import jax
import numpy as np

from edge_bss.dimensions import BINS
from edge_bss.kernels.linalg.complex import Complex

_T = TypeVar("_T")

# An input or output that outlives the call, in one buffer for all of a stage's kernels that use its name. If a step
# both takes and returns it, it is updated in place: element by element, after its last other use.
Shared: TypeAlias = Annotated[_T, "shared"]


@dataclass(frozen=True)
class Declared:
    shape: tuple[int, ...]
    shared: bool


class Program:
    """A step with a size for each axis that its annotations name.

    Args:
        step: A port annotated `... | None` is left out if one of its axes has size 0.
        start: By port, the values that the state starts from where they are not zeros.
        sizes: Of the axes. `bins` is `BINS` unless given.
    """

    def __init__(self, step: Callable[..., Any], start: Mapping[str, Any] | None = None, /, **sizes: int) -> None:
        self.step, self.data_tiling = step, False
        sizes = {"bins": BINS} | sizes
        signature = inspect.signature(step)
        self._inputs = {name: _declare(taken.annotation, sizes) for name, taken in signature.parameters.items()}
        self._state = self._inputs.pop("state", None)
        returned = signature.return_annotation
        outputs = _declare(returned if self._state is None else get_args(returned)[1], sizes)
        self.inputs, self.outputs, self.state = _by_name(self._inputs), _by_name(outputs), _by_name(self._state)
        for name in self.inputs.keys() & self.outputs.keys():
            if self.inputs[name] != self.outputs[name]:
                raise TypeError(f"{name} is declared in one way as an input and in another as an output")
        self.initial_state = {name: np.zeros(port.shape, np.float32) for name, port in self.state.items()}
        for name, value in (start or {}).items():
            self.initial_state[name][...] = value

    def with_data_tiling(self) -> "Program":
        """It halves the cost of a large matrix product, but crashes IREE on some sums of a bare `a * b`."""
        self.data_tiling = True
        return self

    def __call__(self, state: Mapping[str, Any], inputs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """One step in plain JAX. Takes and returns arrays by port, and holds the results to their declarations."""
        arguments = _filled(self._inputs, inputs)
        if self._state is None:
            new_state, outputs = None, self.step(**arguments)
        else:
            new_state, outputs = self.step(_filled(self._state, state), **arguments)
        return _checked(new_state, self.state), _checked(outputs, self.outputs)


def zeros_of(ports: type[_T], **sizes: int) -> _T:
    """A state as a kernel starts with it, for a step that is run in plain JAX."""
    zeros: _T = jax.tree.map(lambda port: np.zeros(port.shape, np.float32), _declare(ports, {"bins": BINS} | sizes))
    return zeros


def _declare(hint: Any, sizes: Mapping[str, int], shared: bool = False) -> Any:
    """The tree that an annotation describes, with a `Declared` for each array."""
    if get_origin(hint) is Annotated:
        return _declare(get_args(hint)[0], sizes, shared=True)
    if get_origin(hint) is UnionType:
        tree = _declare(get_args(hint)[0], sizes, shared)
        return None if any(0 in port.shape for port in jax.tree.leaves(tree)) else tree
    if hasattr(hint, "_fields"):
        return hint(*(_declare(field, sizes, shared) for field in hint.__annotations__.values()))
    port = Declared(tuple(int(axis) if axis.isdigit() else sizes[axis] for axis in hint.dim_str.split()), shared)
    return Complex(port, port) if hint.array_type is Complex else port


def _by_name(tree: Any) -> dict[str, Any]:
    paths = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in paths}


def _filled(declared: Any, arrays: Mapping[str, Any]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(declared), [arrays[name] for name in _by_name(declared)])


def _checked(results: Any, ports: Mapping[str, Declared]) -> dict[str, Any]:
    arrays = _by_name(results)
    found, declared = ({name: part.shape for name, part in parts.items()} for parts in (arrays, ports))
    if wrong := [name for name in declared | found if found.get(name) != declared.get(name)]:
        raise TypeError(f"the step returns {wrong[0]} as {found.get(wrong[0])}, but declares {declared.get(wrong[0])}")
    return {name: array.astype(np.float32) for name, array in arrays.items()}

"""Ports as a step's annotations declare them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import Array, Float, TypeCheckError

from edge_bss.compiler.build import program_for
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Declared, Program, Shared
from edge_bss.runtime.stream.processor import bundle_keys
from edge_bss.runtime.stream.stages import Setup


class State(NamedTuple):
    total: Float[Array, "mics"]
    spare: Float[Array, "spares"] | None


class Outputs(NamedTuple):
    power: Shared[Float[Array, "mics"]]


def step(state: State, *, frame: Float[Complex, "mics bins"]) -> tuple[State, Outputs]:
    power = frame.power().sum(1)
    return state._replace(total=state.total + power), Outputs(power)


def test_ports_take_their_names_and_shapes_from_the_annotations():
    program = Program(step, {"total": 5}, mics=2, bins=3, spares=0)
    assert program.inputs == {"frame.re": Declared((2, 3), False), "frame.im": Declared((2, 3), False)}
    assert (program.state, program.outputs) == ({"total": Declared((2,), False)}, {"power": Declared((2,), True)})
    state, outputs = program(program.initial_state, {"frame.im": jnp.ones((2, 3)), "frame.re": jnp.zeros((2, 3))})
    assert (state["total"].tolist(), outputs["power"].tolist()) == ([8, 8], [3, 3])


def test_a_result_of_another_shape_than_declared_is_named():
    def transposed(*, frame: Float[Array, "mics bins"]) -> Outputs:
        return Outputs(frame.sum(0))

    with pytest.raises(TypeError, match=r"returns power as \(3,\), but declares \(2,\)"):
        Program(transposed, mics=2, bins=3)({}, {"frame": jnp.ones((2, 3))})


def test_a_port_that_is_updated_in_place_must_be_shared_both_ways():
    def doubled(*, power: Float[Array, "mics"]) -> Outputs:
        return Outputs(2 * power)

    with pytest.raises(TypeError, match="power is declared in one way"):
        Program(doubled, mics=2)


def test_annotated_shapes_are_checked_under_pytest():
    with pytest.raises(TypeCheckError):
        hermitian.trace(jnp.ones((2, 3, 8)))


@pytest.mark.parametrize(("mics", "references"), [(1, 0), (7, 2)])
def test_every_kernel_keeps_to_its_annotations(mics, references):
    """Kernels are compiled in other processes, where only their ports are checked."""
    for key in bundle_keys(Setup(mics=mics, references=references)):
        program = program_for(key)
        inputs = {name: np.zeros(port.shape, np.float32) for name, port in program.inputs.items()}
        _, outputs = jax.eval_shape(program.__call__, program.initial_state, inputs)
        assert outputs.keys() == program.outputs.keys()

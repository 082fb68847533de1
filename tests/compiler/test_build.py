from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import Array, Float

from edge_bss.compiler.build import compile_program, mark_storage
from edge_bss.compiler.targets import Target
from edge_bss.kernels.program import Program

MODULE = "func.func public @main(%arg0: tensor<2xf32>, %arg1: tensor<f32> loc(unknown)) -> tensor<f32>"


def test_a_result_is_tied_to_its_storage():
    assert "%arg1: tensor<f32> {iree.abi.output = 0 : index} loc" in mark_storage(MODULE, 1, 1)


@pytest.mark.parametrize("module", [MODULE.replace("@main", "@entry"), MODULE.replace("%arg1", "%out")])
def test_an_edit_that_matches_nothing_is_an_error(module):
    with pytest.raises(RuntimeError, match="no argument 1"):
        mark_storage(module, 1, 1)


class Masked(NamedTuple):
    masked: Float[Array, "4"]


def test_a_constant_mask_of_booleans_is_refused():
    def step(*, values: Float[Array, "4"]) -> Masked:
        return Masked(jnp.where(np.arange(4) == 1, values, 0))

    with pytest.raises(TypeError, match=r"constant tensor<4xi1>.*jnp\.arange"):
        compile_program(Program(step), Target.named("pc"))

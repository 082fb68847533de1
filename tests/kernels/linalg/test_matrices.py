"""The elimination, on real and complex matrices, against NumPy's."""

import jax.numpy as jnp
import numpy as np
import pytest

from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import solve


def in_lanes(matrices):
    lanes = np.moveaxis(matrices, 0, -1)
    return Complex(jnp.asarray(lanes.real), jnp.asarray(lanes.imag)) if np.iscomplexobj(lanes) else jnp.asarray(lanes)


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_pivoting_solves_a_matrix_with_nothing_on_its_diagonal(imaginary):
    both = np.random.default_rng(0).standard_normal((6, 3, 5, 2)) @ [1, imaginary]
    matrices, right = both[..., :3] * (1 - np.eye(3)), both[..., 3:]
    solved = Complex.of(solve(in_lanes(matrices), in_lanes(right), pivoting=True))
    np.testing.assert_allclose(solved.re + 1j * solved.im, np.moveaxis(np.linalg.solve(matrices, right), 0, -1), 1e-3)

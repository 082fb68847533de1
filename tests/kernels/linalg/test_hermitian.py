"""Packed Hermitian algebra against NumPy's complex matrices."""

import jax.numpy as jnp
import numpy as np
import pytest

from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex


def packed(matrices):
    return jnp.asarray(np.moveaxis(matrices.real + matrices.imag, 0, -1))


@pytest.mark.parametrize("mics", [1, 3, 8])
def test_packed_algebra_is_complex_algebra(mics):
    points = np.random.default_rng(mics).standard_normal((6, mics, 20, 2)) @ [1, 1j]
    matrices, vectors = points @ points.conj().swapaxes(1, 2) / 20, points[..., 0]
    vector = Complex(jnp.asarray(vectors.real.T), jnp.asarray(vectors.imag.T))
    inverse, determinant = hermitian.invert(packed(matrices))
    product, last_row = hermitian.times(packed(matrices), vector), hermitian.row(packed(matrices), jnp.eye(mics)[-1])
    whitener, _ = hermitian.whitening(packed(matrices), 1e-7)
    signals = Complex(*(jnp.asarray(part.transpose(1, 2, 0)) for part in (points.real, points.imag)))
    for ours, theirs in [
        (whitener.re + 1j * whitener.im, np.moveaxis(np.linalg.inv(np.linalg.cholesky(matrices)), 0, -1)),
        (hermitian.outer_sum(signals, 1 / 20, 1), packed(matrices)),
        (inverse, packed(np.linalg.inv(matrices))),
        (determinant, np.linalg.det(matrices).real),
        (product.re + 1j * product.im, np.einsum("fmn,fn->mf", matrices, vectors)),
        (last_row.re + 1j * last_row.im, matrices[:, -1].T),
        (
            hermitian.inner(packed(matrices), hermitian.outer(vector)),
            np.einsum("fm,fmn,fn->f", vectors.conj(), matrices, vectors).real,
        ),
    ]:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)

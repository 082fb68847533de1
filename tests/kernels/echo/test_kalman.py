"""The compiled filter, which packs its covariance and works in place, against the textbook's equations."""

import numpy as np
from scipy.linalg import block_diag

from edge_bss.api import load_kernels
from edge_bss.dimensions import BINS
from edge_bss.runtime.echo.filter import REVIEW_FRAMES, TAPS, EchoFilter

MICS = 4


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(np.complex64)


def test_follows_the_kalman_equations():
    rng = np.random.default_rng(0)
    echo_filter = EchoFilter(MICS, 1, load_kernels(EchoFilter.kernel_keys(MICS, 1)))
    references = noise(rng, 90, BINS)
    path = noise(rng, MICS, 3, BINS)
    heard = sum(path[:, tap] * np.roll(references, tap, 0)[:, None] for tap in range(3))
    heard += 0.1 * noise(rng, *heard.shape)

    def cancel(hop):
        echo_free, _ = echo_filter.cancel(np.stack([heard[hop].real, heard[hop].imag]), references[hop, None])
        return echo_free[0] + 1j * echo_free[1]

    for hop in range(TAPS):
        cancel(hop)
        echo_filter.note(hop % REVIEW_FRAMES)
    echo_filter.review()
    echo_filter.inflate(1, 0)

    # [bins, taps, taps]: full below 1 kHz, and in blocks of two above.
    low, high = (np.moveaxis(echo_filter.shared.arrays[f"{band}_covariance"], -1, 0) for band in ("low", "high"))
    covariance = np.array([block_diag(*blocks) for blocks in (*low, *high)], complex)
    kept = np.array([block_diag(*np.ones_like(blocks)) for blocks in (*low, *high)])
    weights, variance = np.zeros((MICS, BINS, TAPS), complex), 0
    for hop in range(TAPS, len(references)):
        history = references[hop : hop - TAPS : -1].T
        error = heard[hop] - (weights * history).sum(-1)
        np.testing.assert_allclose(cancel(hop), error, atol=2e-3)
        echo_filter.adapt()
        power = np.pad((np.abs(error) ** 2).mean(0), 1, "edge")
        variance = 0.25 * variance + 0.75 * np.convolve(power, [0.2, 0.6, 0.2], "valid")
        projected = np.einsum("kab,kb->ka", covariance, history.conj())
        gain = projected / ((history * projected).sum(-1).real + variance)[:, None]
        weights += gain * error[..., None]
        covariance -= kept * gain[:, :, None] * projected.conj()[:, None]
    assert np.mean(np.abs(error) ** 2) < 0.02 * np.mean(np.abs(heard) ** 2)

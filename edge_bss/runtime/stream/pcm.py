"""Checks the blocks that callers pass, and turns them into finite float32."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import Floats

_LARGEST_SAMPLE = 1e6  # Leaves room for floats on a 16-bit scale, and for the kernels' squares in float32.
_LARGEST_ENERGY = _LARGEST_SAMPLE**2


def as_array(values: ArrayLike, name: str) -> NDArray[Any]:
    if isinstance(values, bytes | bytearray) or (isinstance(values, memoryview) and values.format == "B"):
        raise EdgeBssError(f"{name} is bytes, whose format is unknown; pass np.frombuffer(data, dtype), reshaped")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise EdgeBssError(f"{name} has rows of different lengths; make it one array") from error


def as_float_block(block: ArrayLike, channels: int) -> Floats:
    """`[samples, channels]` with full scale at 1. Samples that are not finite, or absurdly large, become 0."""
    block = as_array(block, "the audio")
    if block.ndim == 1 and channels == 1:
        block = block[:, None]
    if block.ndim != 2 or block.shape[1] != channels:
        transposed = block.ndim == 2 and block.shape[0] == channels
        remedy = "it looks transposed, so pass block.T" if transposed else "the mics come first, then the references"
        raise EdgeBssError(f"expected a block of shape [samples, {channels}], got {list(block.shape)}; {remedy}")
    kind = block.dtype.kind
    if kind == "f":
        if block.dtype.itemsize < 4:  # Half precision cannot hold the limits.
            block = block.astype(np.float32)
        if not float(np.vdot(block, block)) < _LARGEST_ENERGY:
            block = np.where(np.abs(block) < _LARGEST_SAMPLE, block, 0)
        return block.astype(np.float32, copy=False)
    bits = 8 * block.dtype.itemsize
    if kind == "i" and bits <= 32:
        return block.astype(np.float32) * np.float32(2.0 ** (1 - bits))
    if kind == "u" and bits == 8:
        return block.astype(np.float32) / np.float32(128) - np.float32(1)
    raise EdgeBssError(f"expected float, int32, int16, int8 or uint8 samples, got {block.dtype}; convert them")

"""The buffers that the echo filter's kernels share. `lags` counts each tap of each reference, newest first."""

from jaxtyping import Array, Float

from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Shared

Weights = Shared[Float[Complex, "mics lags bins"]]
History = Shared[Float[Complex, "lags bins"]]  # The reference's last frames. The runtime moves them on.
Heard = Shared[Float[Array, "2 mics bins"]]  # The mics' newest frame.
Predicted = Shared[Float[Complex, "mics bins"]]  # Its echo.
Envelope = Shared[Float[Array, "bins"]]  # Recent power: of the reference, or of the first mic's predicted echo.
EnvelopeShare = Shared[Float[Array, "bins"]]  # A part of the residual echo, as a share of an envelope.
# The packed covariance of the weights, in blocks on its diagonal: one block in the bass, and small ones above.
LowCovariance = Shared[Float[Array, "1 lags lags low_bins"]]
HighCovariance = Shared[Float[Array, "blocks block_lags block_lags high_bins"]]
Reviewed = Shared[Float[Array, "4 bins"]]  # The last review's powers: of the mic, error, prediction and reference.

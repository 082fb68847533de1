import numpy as np
import pytest

from edge_bss.meeting.clues import Clues
from edge_bss.meeting.models import Models
from edge_bss.meeting.voices import Voices
from tools.kernels import CheckedKernel


@pytest.mark.parametrize("user", [Models, Clues, Voices])
def test_the_compiled_kernels_agree_with_plain_jax_when_a_mic_is_left_out(user):
    rng, kernel = np.random.default_rng(0), CheckedKernel(user.kernel_key(4), atol=0.01)
    inputs = {name: rng.random(port.shape) for name, port in vars(kernel.kernel.inputs).items()}
    live = np.array([0, 1, 1, 1])
    inputs["spectra"] = (inputs["spectra"] - 0.5) * live[:, None]
    if "sums" in inputs:
        inputs |= {"sums": inputs["sums"] + 5 * np.eye(4)[..., None], "live": live}
    assert all(np.isfinite(part).all() and part.any() for part in vars(kernel(**inputs)).values())

"""Ports by name, on the echo filter's kernels."""

import pytest

from edge_bss.api import load_kernels
from edge_bss.runtime.echo.filter import EchoFilter
from edge_bss.runtime.machine.kernel import Kernel, Port, SharedBuffers


@pytest.fixture(scope="module")
def compiled():
    cancel, adapt, *_ = keys = EchoFilter.kernel_keys(4, 1)
    kernels = load_kernels(keys)
    return kernels[cancel], kernels[adapt]


def test_only_kernels_with_the_same_buffers_share_a_port(compiled):
    shared = SharedBuffers()
    cancel, adapt, apart = Kernel(compiled[0], shared), Kernel(compiled[1], shared), Kernel(compiled[1])
    cancel.inputs.weights.re[...] = cancel.inputs.history.re[...] = 1
    cancel(heard=1)
    assert (adapt.inputs.predicted.re == 20).all()
    assert not apart.inputs.predicted.re.any()


def test_kernels_that_disagree_on_a_shared_shape_are_refused(compiled):
    shared = SharedBuffers()
    shared.buffer_for(Port("heard", (2, 3, 512), shared=True))
    with pytest.raises(TypeError, match=r"heard as \(2, 3, 512\), and another as \(2, 4, 512\)"):
        Kernel(compiled[0], shared)


def test_a_snapshot_takes_a_kernel_back_to_that_step(compiled):
    adapt = Kernel(compiled[1])
    adapt(heard=1, mic_weights=1)
    after_one = adapt.snapshot()
    adapt()
    after_two = adapt.snapshot()
    adapt.restore(after_one)
    adapt()
    assert after_one["variance"][5] < after_two["variance"][5] == adapt.snapshot()["variance"][5]

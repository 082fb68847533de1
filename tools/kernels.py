"""Holds a compiled kernel against its own JAX source."""

from operator import attrgetter
from unittest.mock import patch

import jax
import numpy as np

from edge_bss.api import load_kernels
from edge_bss.compiler.build import program_for
from edge_bss.runtime.machine.kernel import Kernel
from edge_bss.runtime.stream.processor import StreamProcessor, kernel_keys


class CheckedKernel:
    """Each call also takes that step in plain JAX, and compares the outputs and the new state.

    `peak_share` of an array's largest value is allowed on top of `atol`.
    """

    def __init__(self, key, rtol=1e-3, atol=1e-3, peak_share=0):
        self.kernel, self._program = Kernel(load_kernels([key])[key]), program_for(key)
        self._plain, self._tolerances = jax.jit(self._program.__call__), (rtol, atol, peak_share)

    def __call__(self, **inputs):
        self.kernel.write(**inputs)
        given = {name: attrgetter(name)(self.kernel.inputs).copy() for name in self._program.inputs}
        state, outputs = self._plain(self.kernel.snapshot(), given)
        self.kernel()
        pairs = [(name, attrgetter(name)(self.kernel.outputs), plain) for name, plain in outputs.items()]
        pairs += [(name, compiled, state[name]) for name, compiled in self.kernel.snapshot().items()]
        rtol, atol, peak_share = self._tolerances
        for name, compiled, plain in pairs:
            np.testing.assert_allclose(compiled, plain, rtol, atol + peak_share * np.abs(plain).max(), err_msg=name)
        return self.kernel.outputs


def last_calls(stage, setup, audio):
    """For each kernel of the stage: its key, and its state and inputs when a processor last called it on `audio`."""
    kernels, calls = load_kernels(kernel_keys(setup)), {}
    keys = {id(kernels[key]): key for key in stage.kernel_keys(setup)}
    start, call = Kernel.__init__, Kernel.__call__

    def noting_start(kernel, compiled, *shared):
        kernel.key = keys.get(id(compiled))
        start(kernel, compiled, *shared)

    def noting_call(kernel, **inputs):
        if kernel.key:
            kernel.write(**inputs)
            names = [taken.name for taken in kernels[kernel.key].ports.inputs]
            calls[kernel.key] = kernel.snapshot(), {name: attrgetter(name)(kernel.inputs).copy() for name in names}
        return call(kernel, **inputs)

    with patch.multiple(Kernel, __init__=noting_start, __call__=noting_call):
        StreamProcessor(setup, kernels).process(audio)
    return [(key, *noted) for key, noted in calls.items()]

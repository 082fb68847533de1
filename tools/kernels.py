"""Holds a compiled kernel against its own JAX source."""

from unittest.mock import patch

import jax
import numpy as np

from edge_bss.api import load_kernels
from edge_bss.compiler.build import program_for
from edge_bss.runtime.machine.kernel import Kernel
from edge_bss.runtime.stream.processor import StreamProcessor, kernel_keys


def port(ports, name):
    """From a kernel's `inputs` or `outputs`, the array of a name such as `weights.re`."""
    for part in name.split("."):
        ports = getattr(ports, part)
    return ports


class CheckedKernel:
    """Each call also takes that step in plain JAX, and compares the outputs and the new state."""

    def __init__(self, key, rtol=1e-3, atol=1e-3):
        self.kernel, self._program = Kernel(load_kernels([key])[key]), program_for(key)
        self._plain, self._tolerances = jax.jit(self._program.__call__), {"rtol": rtol, "atol": atol}

    def __call__(self, **inputs):
        self.kernel.write(**inputs)
        given = {name: port(self.kernel.inputs, name).copy() for name in self._program.inputs}
        state, outputs = self._plain(self.kernel.snapshot(), given)
        self.kernel()
        for name, plain in outputs.items():
            np.testing.assert_allclose(port(self.kernel.outputs, name), plain, err_msg=name, **self._tolerances)
        for name, compiled in self.kernel.snapshot().items():
            np.testing.assert_allclose(compiled, state[name], err_msg=name, **self._tolerances)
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
            calls[kernel.key] = kernel.snapshot(), {name: port(kernel.inputs, name).copy() for name in names}
        return call(kernel, **inputs)

    with patch.multiple(Kernel, __init__=noting_start, __call__=noting_call):
        StreamProcessor(setup, kernels).process(audio)
    return [(key, *noted) for key, noted in calls.items()]

"""From a JAX program to machine code: `jax.jit`, `jax.export`, IREE."""

import re
from collections.abc import Mapping
from importlib import import_module

import jax
import numpy as np
from iree import compiler

from edge_bss.compiler.targets import Target
from edge_bss.kernels.program import Declared, Program
from edge_bss.runtime.machine.kernel import CompiledKernel, KernelKey, Port, Ports


def program_for(key: KernelKey) -> Program:
    module, _, function = key.name.rpartition(".")
    program: Program = getattr(import_module(f"edge_bss.kernels.{module}"), function)(**dict(key.sizes))
    return program


def compile_program(program: Program, target: Target) -> CompiledKernel:
    ports = Ports(_listed(program.inputs), _listed(program.state), _listed(program.outputs))
    inputs, state = len(ports.inputs), len(ports.state)

    def flat_step(*flat: jax.Array) -> list[jax.Array]:
        old_state = dict(zip(program.state, flat[inputs : inputs + state], strict=True))
        new_state, outputs = program(old_state, dict(zip(program.inputs, flat[:inputs], strict=True)))
        return [*outputs.values(), *new_state.values()]

    arguments = [np.empty(shape, np.float32) for shape in ports.argument_shapes()]
    module = jax.export.export(jax.jit(flat_step, keep_unused=True), platforms=["cpu"])(*arguments).mlir_module()
    refuse_boolean_constants(module)
    module = mark_storage(module, inputs + state, len(ports.outputs) + state)
    flags = [*target.flags, f"--iree-opt-data-tiling={str(program.data_tiling).lower()}"]
    code = compiler.compile_str(module, input_type="stablehlo", extra_args=flags)
    return CompiledKernel(code, ports, program.initial_state)


def _listed(declared: Mapping[str, Declared]) -> list[Port]:
    return [Port(name, port.shape, port.shared) for name, port in declared.items()]


def refuse_boolean_constants(module: str) -> None:
    """IREE's code for aarch64 misreads small ones without any error, while that for x86 is right."""
    if found := re.search(r'constant dense<[\["][^>]*> : (tensor<[\dx]+i1>)', module):
        raise TypeError(f"the kernel holds a constant {found[1]}; make masks with jnp.arange, or give them as floats")


def mark_storage(module: str, first_argument: int, results: int) -> str:
    """Have IREE write each result into one of the last arguments, so that a call allocates none."""
    for result in range(results):
        argument = rf"(@main\(.*?%arg{first_argument + result}: tensor<[^>]*>)"
        module, edits = re.subn(argument, rf"\1 {{iree.abi.output = {result} : index}}", module, count=1)
        if not edits:
            raise RuntimeError(f"JAX's MLIR has no argument {first_argument + result} of @main to hold result {result}")
    return module

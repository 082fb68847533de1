"""From a JAX program to machine code: `jax.jit`, `jax.export`, IREE."""

import re
from importlib import import_module

import jax
import numpy as np
from iree import compiler

from edge_bss.compiler.targets import Target
from edge_bss.kernels.program import Program
from edge_bss.runtime.machine.kernel import CompiledKernel, KernelKey


def program_for(key: KernelKey) -> Program:
    module, _, function = key.name.rpartition(".")
    program: Program = getattr(import_module(f"edge_bss.kernels.{module}"), function)(**dict(key.sizes))
    return program


def compile_program(program: Program, target: Target) -> CompiledKernel:
    state, structure = jax.tree.flatten(program.initial_state)
    state = [np.asarray(part, np.float32) for part in state]
    inputs = [np.empty(shape, np.float32) for shape in program.input_shapes]
    arguments = [*inputs, *state]

    @jax.jit
    def flat_step(*flat: jax.Array) -> list[jax.Array]:
        new_state, outputs = program.step(jax.tree.unflatten(structure, flat[len(inputs) :]), *flat[: len(inputs)])
        return [part.astype(np.float32) for part in (*outputs, *jax.tree.leaves(new_state))]

    results = jax.eval_shape(flat_step, *arguments)
    output_count = len(results) - len(state)
    if [part.shape for part in results[output_count:]] != [part.shape for part in state]:
        raise TypeError("a step must return a state of the shape that it was given")

    with_storage = jax.jit(lambda *flat: flat_step(*flat[: len(arguments)]), keep_unused=True)
    module = jax.export.export(with_storage, platforms=["cpu"])(*arguments, *results).mlir_module()
    module = _mark_storage(module, len(arguments), len(results))
    flags = [*target.flags, f"--iree-opt-data-tiling={str(program.data_tiling).lower()}"]
    code = compiler.compile_str(module, input_type="stablehlo", extra_args=flags)
    output_shapes = [part.shape for part in results[:output_count]]
    return CompiledKernel(code, list(program.input_shapes), output_shapes, state)


def _mark_storage(module: str, first_argument: int, results: int) -> str:
    """Have IREE write each result into one of the last arguments, so that a call allocates none."""
    for result in range(results):
        argument = rf"(@main\(.*?%arg{first_argument + result}: tensor<[^>]*>)"
        module = re.sub(argument, rf"\1 {{iree.abi.output = {result} : index}}", module, count=1)
    return module

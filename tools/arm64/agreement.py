"""Whether the Cortex-A53's kernels give what this PC's do. IREE can be right for one and wrong for the other."""

import pickle
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import soundfile

from edge_bss import Processor, Record
from edge_bss.api import load_kernels
from edge_bss.audio.layout import ChannelChoice
from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.dimensions import TINY
from edge_bss.runtime.stream.processor import stages_for
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.thresholds import SEPARATORS
from tools.arm64 import machine
from tools.arm64.guest import take_step
from tools.arm64.jobs import processor_job
from tools.kernels import last_calls

# The two round differently, so a bin that lies on a threshold may vote either way.
MOST_VOTES_MOVED = 0.03
MOST_DIFFERENCE = 0.02  # In norm. Rounding, which inverses magnify, stays far under it, and wrong code far over.


def report(recording: Path, choice: ChannelChoice) -> None:
    audio, rate = soundfile.read(recording, dtype="float32", always_2d=True)
    layout = choice.resolve(audio.shape[1], str(recording))
    audio = audio[:, layout.picked]
    options = {"mics": len(layout.mics), "references": len(layout.references), "rate": rate}
    options |= {"separator": None, "outputs": ()}
    processor = Processor(**options)
    on_pc = processor.process(audio).records + processor.flush().records
    with processor_job(options, audio) as folder:
        printed = machine.run_python("-m", "tools.arm64.guest", "count", folder)
    on_arm = msgspec.json.decode(printed, type=list[Record])

    print("time_s  PC    A53   votes moved")
    agreed = bool(on_pc)
    for pc, arm in zip(on_pc, on_arm, strict=True):
        moved = np.abs(np.subtract(pc.votes, arm.votes)).sum() / 2 / max(1, sum(pc.votes))
        print(f"{pc.time_s:6.1f}  {pc.count!s:5} {arm.count!s:5} {moved:.1%}")
        agreed &= (pc.count, pc.health) == (arm.count, arm.health) and moved <= MOST_VOTES_MOVED
    if not agreed:
        sys.exit("The Cortex-A53 and this PC do NOT agree." if on_pc else "The recording is too short for a count.")
    print(f"The Cortex-A53 under qemu, without JAX, agrees with this PC on all {len(on_pc)} records.")


def report_kernels(audio: np.ndarray, mics: int) -> None:
    """One step of each kernel of every separator on both, from what the PC's processor last gave it."""
    setups = [Setup(mics=mics, references=audio.shape[1] - mics, separator=name) for name in SEPARATORS]
    stages = {(stage, *stage.kernel_keys(setup)): setup for setup in setups for stage in stages_for(setup)}
    calls = [call for (stage, *keys), setup in stages.items() if keys for call in last_calls(stage, setup, audio)]
    keys, target = [key for key, _, _ in calls], Target.named("raspberry-pi")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_bundle(folder / "bundle", cached_kernels(keys, target), target)
        (folder / "calls.pickle").write_bytes(pickle.dumps(calls))
        machine.run_python("-m", "tools.arm64.guest", "steps", folder)
        on_arm = pickle.loads((folder / "results.pickle").read_bytes())

    kernels, wrong = load_kernels(keys), []
    for (key, state, inputs), arm in zip(calls, on_arm, strict=True):
        differences = {name: _difference(arm[name], pc) for name, pc in take_step(kernels[key], state, inputs).items()}
        worst = max(differences, key=differences.get)
        print(f"{differences[worst]:9.1e}  {key}: {worst}")
        wrong += [str(key)] * (differences[worst] > MOST_DIFFERENCE)
    for key in {key for _, *needed in stages for key in needed} - set(keys):
        print(f"  not run  {key}")
    if wrong:
        sys.exit(f"The Cortex-A53 and this PC do NOT agree on {' and '.join(wrong)}.")


def _difference(arm: np.ndarray, pc: np.ndarray) -> float:
    pc = pc.astype(float)
    return float(np.nan_to_num(np.linalg.norm(arm - pc) / (np.linalg.norm(pc) + TINY), nan=np.inf))

"""The short-lived process of a calibration: a `Job` on standard input, a `Calibration` on standard output."""

import os
import sys

import msgspec
import numpy as np

from edge_bss.api import load_kernels
from edge_bss.daemon.calibration.fit import Decide, Job, calibrate
from edge_bss.runtime.counting.decision import Decider
from edge_bss.runtime.stream.stages import Setup


def load_rule(mics: int, window_s: int, bundle: str | None = None) -> Decide:
    """The very kernel that decides the live count."""
    setup = Setup(mics=mics, window_s=window_s)
    decider = Decider(setup, load_kernels(Decider.kernel_keys(setup), bundle))
    return lambda evidence, thresholds: decider.decide(np.frombuffer(evidence, np.float32), thresholds).count


def main() -> None:
    os.nice(10)  # The audio comes first.
    job = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job)
    sys.stdout.buffer.write(msgspec.msgpack.encode(calibrate(job, load_rule(job.mics, job.window_s, job.bundle))))


if __name__ == "__main__":
    main()

"""Runs whole clips through the processor."""

import numpy as np

import edge_bss


def process(audio, references=0, cuts=(), **options):
    """One `Output` for all of `audio`, which is fed in the blocks between `cuts`."""
    processor = edge_bss.Processor(audio.shape[1] - references, references, **options)
    return joined([*map(processor.process, np.split(audio, cuts)), processor.flush()])


def joined(outputs):
    audio = (np.concatenate([getattr(part, name) for part in outputs]) for name in ("sources", "voice", "echo_free"))
    return edge_bss.Output(*audio, [record for part in outputs for record in part.records])

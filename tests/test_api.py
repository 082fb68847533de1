"""Arguments of the wrong type get the plain result or a clear error."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

from edge_bss import EdgeBssError, Processor, Thresholds, count_sources, separate_instantaneous, separation_error_db

ARGUMENTS = (
    "mics references rate rule separator window_s thresholds geometry_mm outputs channel_numbers bundle executor"
)


def test_a_mapping_changes_the_thresholds_that_it_names():
    processor = Processor(4, separator=None, thresholds={"confidence": np.float32(0.75)}, rule="vote")
    assert processor.thresholds == Thresholds(confidence=0.75, rule="vote")
    processor.set_thresholds({"mu": 0.5}, revision=np.int64(7))
    assert processor.thresholds == Thresholds(confidence=0.75, rule="vote", mu=0.5)
    [record] = processor.process(np.zeros((56_000, 4))).records
    assert type(record.revision) is int


@pytest.mark.parametrize("thresholds", [{"noise": 1}, {"confidence": "high"}, "vote", None])
def test_bad_thresholds_change_nothing(thresholds):
    processor = Processor(4, separator=None)
    with pytest.raises(EdgeBssError):
        processor.set_thresholds(thresholds)
    assert processor.thresholds == Thresholds()


@pytest.mark.parametrize("value", [True, 0.5, b"4", [[1], 2], np.zeros((2, 2, 2)), object()])
@pytest.mark.parametrize("name", ARGUMENTS.split())
def test_a_wrong_type_is_named(name, value):
    with pytest.raises(EdgeBssError, match=name):
        Processor(**{"mics": 4, name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("geometry_mm", [(0, 0), (1, 0), (2, 0), (np.nan, 0)]),
        ("geometry_mm", ["01", "02", "03", "04"]),
        ("channel_numbers", [1, 2]),
        ("executor", ProcessPoolExecutor(1)),
    ],
)
def test_what_would_fail_later_is_refused_at_once(name, value):
    with pytest.raises(EdgeBssError, match=name):
        Processor(4, **{name: value})


def test_plain_meanings_are_taken():
    setup = Processor(
        np.int64(4), rate=16e3, outputs="voice", geometry_mm=np.eye(4, 2), channel_numbers=np.arange(4)
    ).setup
    assert (setup.mics, setup.rate, setup.outputs, setup.geometry_mm[1]) == (4, 16_000, ("voice",), (0, 1))


@pytest.mark.parametrize(
    ("block", "message"),
    [(bytes(64), "np.frombuffer"), (bytearray(64), "np.frombuffer"), ([[0.0] * 4, [0.0]], "different lengths")],
)
def test_a_block_that_is_no_array_is_explained(block, message):
    with pytest.raises(EdgeBssError, match=message):
        Processor(4, separator=None).process(block)


@pytest.mark.parametrize(
    "value", ["x", [[1], 2], {}, np.zeros((2, 2, 2, 2), complex)], ids=["text", "ragged", "dict", "complex"]
)
def test_the_papers_functions_explain_wrong_types(value):
    clip = np.random.default_rng(0).standard_normal((8000, 2))
    for function, arguments, names in (
        (count_sources, {"audio": clip, "rate": 8000}, "audio rate method noise_power"),
        (separate_instantaneous, {"mixtures": clip, "mu": 0.01}, "mixtures references structure mu score equation"),
        (separation_error_db, {}, "transfer"),
    ):
        for name in names.split():
            with pytest.raises(EdgeBssError):
                function(**arguments | {name: value})

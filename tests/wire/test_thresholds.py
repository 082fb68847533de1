"""Changes to thresholds are taken whole or not at all."""

import pytest

from edge_bss import EdgeBssError, Thresholds
from edge_bss.wire.thresholds import parse_assignments


def test_typed_pairs_change_only_what_they_name():
    changes = parse_assignments(["noise_power = 2e-2", "rule=vote"])
    assert Thresholds().changed(changes) == Thresholds(noise_power=0.02, rule="vote")


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["noise=0.1"], "no threshold 'noise'.*noise_power"),
        (["mu=0.1", "noise_power=1.5"], "noise_power must be a number from 0 to 1"),
        (["eta=nan"], "eta must be a number from 0 to 1"),
        (["mu=0,5"], "mu must be a number.*'0,5'"),
        (["rule=best"], "pooled or vote"),
        (["mu"], "KEY=VALUE"),
        (["mu=0.1", "mu=0.2"], "twice"),
    ],
)
def test_a_wrong_change_says_what_is_valid(pairs, message):
    with pytest.raises(EdgeBssError, match=message):
        Thresholds().changed(parse_assignments(pairs))

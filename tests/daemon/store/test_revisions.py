"""The stored revisions of the thresholds."""

import asyncio
import json

from edge_bss.daemon.store.revisions import THRESHOLDS_FILE, ThresholdStore
from edge_bss.wire.pushes import Push


def test_a_push_outlasts_the_configuration_until_that_is_edited(state):
    def start(**configured):
        return ThresholdStore(state, configured, "room", None)

    asyncio.run(start(mu=0.1).push(Push(thresholds={"mu": 0.2, "eta": 0.3})))
    unchanged, edited = start(mu=0.1).current, start(mu=0.4).current
    assert (unchanged.revision, unchanged.thresholds["mu"]) == (1, 0.2)
    assert (edited.revision, edited.thresholds["mu"], edited.thresholds["eta"]) == (2, 0.4, 0.3)


def test_thresholds_of_another_release_open(state):
    revision = {"revision": 4, "unix_s": 0, "thresholds": {"mu": 0.5, "retired": 1}, "novel": 1}
    (state.path / THRESHOLDS_FILE).write_text(json.dumps({"version": 1, "configured": {}, "revisions": [revision]}))
    thresholds = ThresholdStore(state, {}, "room", None).current.thresholds
    assert (thresholds["mu"], thresholds["noise_power"], "retired" in thresholds) == (0.5, 0.01, False)


def test_revision_numbers_go_on_after_the_file_is_lost(state):
    assert ThresholdStore(state, {}, "room", last_used_revision=7).current.revision == 8

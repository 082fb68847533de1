import json
import subprocess

import pytest

from edge_bss.packaging.package import DEPLOY

SYSTEM_UNIT = DEPLOY / "systemd/edge-bss.service"


def analyze(*arguments):
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("unit", [SYSTEM_UNIT, DEPLOY / "systemd/edge-bss.user.service"], ids=["system", "user"])
def test_systemd_finds_nothing_to_say_about_the_unit(unit, tmp_path):
    # It insists that the command exists, which it does only on a board.
    copy = tmp_path / "edge-bss.service"
    copy.write_text(unit.read_text().replace("ExecStart=/usr/bin/edge-bss ", "ExecStart=/bin/true "))
    verdict = analyze("verify", "--recursive-errors=no", copy)
    assert (verdict.returncode, verdict.stdout, verdict.stderr) == (0, "", "")


def test_the_system_unit_has_an_exposure_of_at_most_three():
    verdict = analyze("security", "--offline=true", "--threshold=30", SYSTEM_UNIT)
    assert verdict.returncode == 0, verdict.stdout


def test_the_system_unit_still_reaches_the_sound_card_and_the_network():
    findings = json.loads(analyze("security", "--offline=true", "--json=short", SYSTEM_UNIT).stdout)
    allowed = {finding["name"]: finding["description"] for finding in findings if finding["set"] is False}
    assert "char-alsa:rw" in allowed["DeviceAllow="]
    assert allowed.keys() >= {
        "PrivateDevices=",
        "PrivateNetwork=",
        "RestrictAddressFamilies=~AF_(INET|INET6)",
        "RestrictAddressFamilies=~AF_UNIX",
        "MemoryDenyWriteExecute=",
        "ProcSubset=",
        "SupplementaryGroups=",
    }

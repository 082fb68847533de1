"""The life of the package in the arm64 root given: install, run, pair, push, upgrade, remove.

It runs in the sandbox, whose only network is its own loopback. The root's own systemd runs the service.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tools.arm64.boot import booted
from tools.arm64.installation import RECORDING

ROOT = Path(sys.argv[1])
CONFIG, STATE = ROOT / "etc/edge-bss/config.toml", ROOT / "var/lib/edge-bss"
BOARD_ADDRESS = "192.0.2.1"  # Not loopback, so the daemon speaks TLS as it would on a network.
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "QEMU_CPU": "cortex-a53", "DEBIAN_FRONTEND": "noninteractive"}
ENTER: list[str] = []  # Goes before a command that is to run on the board, once that has booted.
LARGEST_MB = 130
PATIENCE_S = 300


def expect(holds: object, claim: str) -> None:
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        print(on_board("journalctl --unit=edge-bss --lines=40 --output=cat"))
        sys.exit(1)


def output_of(*command: str | Path, fails: bool = False, **environment: str) -> str:
    done = subprocess.run(command, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if bool(done.returncode) != fails:
        sys.exit(f"FAILED: {command} gave {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stderr if fails else done.stdout


def on_board(command: str, fails: bool = False) -> str:
    return output_of(*ENTER, "sh", "-c", command, fails=fails, **ENVIRONMENT)


def service(fact: str) -> str:
    return on_board(f"systemctl show --value --property={fact} edge-bss").strip()


def on_host(*arguments: str) -> str:
    return output_of(sys.executable, "-m", "firmware_host", *arguments, EDGE_BSS_HOST_DIR=str(ROOT.parent / "host"))


def records() -> list[dict]:
    return [json.loads(line) for line in on_host("counts", "--json", "--last=1h").splitlines()]


def counts_in(lines: str) -> list[int | None]:
    return [json.loads(line)["count"] for line in lines.splitlines()]


def eventually(condition: Callable[[], object]) -> object:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(3)
    return result


def traces() -> set[Path]:
    """All files, but for the package manager's own records and the backups of /etc/passwd."""
    paths = (path.relative_to(ROOT) for top in ("etc", "opt", "usr", "var/lib") for path in (ROOT / top).rglob("*"))
    others = r"var/lib/(apt|dpkg)/|etc/\w+-$|usr/lib/python3[\d.]*/.*__pycache__"
    return {path for path in paths if not re.match(others, str(path))}


def allow_for_qemu() -> bool:
    """Whether the unit keeps its private mounts. Under qemu, systemd 257 fails every unit that asks for them."""
    if int(on_board("systemctl --version").split()[1]) <= 252:
        return True
    settings = "PrivateTmp ProtectHome ProtectHostname ProtectSystem ProtectControlGroups"
    settings += " ProtectKernelLogs ProtectKernelModules ProtectKernelTunables"
    drop_in = ROOT / "etc/systemd/system/edge-bss.service.d/mounts.conf"
    drop_in.parent.mkdir()
    drop_in.write_text("[Service]\nProtectProc=default\n" + "".join(f"{name}=no\n" for name in settings.split()))
    return False


def install() -> None:
    on_board("apt-get install --yes /srv/first/*.deb")
    enabled = ROOT / "etc/systemd/system/multi-user.target.wants/edge-bss.service"
    expect(enabled.is_symlink(), "apt installs it beside python3-pyaudio alone, and the service is enabled")
    size_mb = int(output_of("du", "--summarize", "--block-size=MB", ROOT / "usr/lib/edge-bss").partition("MB")[0])
    expect(size_mb <= LARGEST_MB, f"it takes {size_mb} MB on the card, bytecode included")
    for module in ("jax", "iree.compiler"):
        expect("No module" in on_board(f"/usr/lib/edge-bss/bin/python -c 'import {module}'", True), f"no {module}")
    for command in ("package --os trixie", "compile --out /tmp/bundle --target pc"):
        refusal = on_board(f"edge-bss {command} --array respeaker-usb", fails=True)
        expect(refusal.count("\n") == 1 and "PC" in refusal, refusal.strip())


def wait_for_the_array(private_mounts: bool) -> None:
    expect(service("ActiveState") == "active", "installing starts the service, and it tells systemd that it is ready")
    process, user = f"/proc/{service('MainPID')}", on_board("id -u edge-bss").strip()
    status = on_board(f"cat {process}/status")
    expect(
        f"Uid:\t{user}\t" in status and "NoNewPrivs:\t1" in status, "it runs as its own user, and can gain no rights"
    )
    if private_mounts:
        expect(re.search(r"^\S+ / \S+ ro,", on_board(f"cat {process}/mounts"), re.M), "its root is read-only")
    on_host("add", "board", on_board("edge-bss pair").strip())
    absent = eventually(lambda: json.loads(on_host("status", "--json"))["capture"]["state"] == "absent")
    expect(absent, "as shipped, with no array, it waits and tells the host tool so")


def count_a_file() -> None:
    options = ("--array=respeaker-usb", "--json")
    on_pc = counts_in(output_of(sys.executable, "-m", "edge_bss", "count", ROOT / RECORDING, *options, **os.environ))
    on_arm = counts_in(on_board(f"edge-bss count /{RECORDING} {' '.join(options)}"))
    expect(any(on_pc) and on_arm == on_pc, f"it counts {on_arm} in a file, and this PC {on_pc}")


def count_and_push() -> int:
    settings = CONFIG.read_text().replace("127.0.0.1", BOARD_ADDRESS)
    CONFIG.write_text(settings.replace("[capture]\n", f'[capture]\ninput = "/{RECORDING}"\n'))
    on_board("systemctl restart edge-bss")
    on_host("add", "--replace", "board", on_board("edge-bss pair").strip())
    expect("https://" in on_host("list", "--json"), "on a network address, the host tool pairs over TLS")
    on_host("set", "noise_power=0.02")
    revision = json.loads(on_host("get", "--json"))["revision"]
    counted = eventually(lambda: [r for r in records() if r["count"] and r["revision"] == revision]) or []
    expect(counted, f"the host reads counts made after its push: {[r['count'] for r in counted]}")
    return counted[-1]["seq"]


def freeze() -> None:
    frozen = service("MainPID")
    on_board(f"kill -STOP {frozen}")
    back = eventually(lambda: service("MainPID") not in (frozen, "0") and service("ActiveState") == "active")
    log = on_board("journalctl --unit=edge-bss --output=cat")
    expect(back and "Watchdog timeout" in log, "when it is frozen, the watchdog restarts it")


def upgrade(last_seq: int) -> None:
    settings, version, process = CONFIG.read_text(), on_board("dpkg-query --show edge-bss"), service("MainPID")
    on_board("apt-get install --yes /srv/second/*.deb")
    expect(on_board("dpkg-query --show edge-bss") != version, "a later build installs as an upgrade")
    expect(service("MainPID") not in (process, "0"), "it restarts the service")
    expect(CONFIG.read_text() == settings, "it keeps the configuration")
    thresholds = json.loads(on_host("get", "--json"))["thresholds"]
    expect(thresholds["noise_power"] == 0.02, "it keeps the token, the certificate and the thresholds")
    expect(last_seq in [record["seq"] for record in records()], "it keeps the history")
    on_board("systemctl stop edge-bss")
    expect(service("Result") == "success", "systemctl stops it cleanly")
    on_board("systemctl start edge-bss")


def remove(before: set[Path]) -> None:
    on_board("apt-get remove --yes edge-bss")
    expect(service("MainPID") == "0", "remove stops the service")
    kept = CONFIG.exists() and (STATE / "token").exists()
    expect(kept and not (ROOT / "usr/lib/edge-bss").exists(), "remove takes the program and keeps the user's data")
    on_board("apt-get purge --yes edge-bss")
    left = sorted(map(str, traces() - before))
    expect(not left and "edge-bss" not in on_board("cat /etc/passwd /etc/group"), f"purge leaves {left or 'nothing'}")


def main() -> None:
    output_of("ip", "link", "set", "lo", "up", **os.environ)
    output_of("ip", "address", "add", BOARD_ADDRESS, "dev", "lo", **os.environ)
    with booted(ROOT, ENVIRONMENT) as enter:
        ENTER.extend(enter)
        on_board("systemctl start basic.target")
        print(on_board("systemctl --version").partition("\n")[0], flush=True)
        private_mounts = allow_for_qemu()
        before = traces()
        install()
        wait_for_the_array(private_mounts)
        freeze()
        count_a_file()
        upgrade(count_and_push())
        remove(before)


main()

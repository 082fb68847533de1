"""What the daemon does where Linux's own calls are missing."""

import os
import sys

import pytest

from edge_bss.cli.commands.run import command
from edge_bss.daemon.config.address import Address
from edge_bss.daemon.http.certificate import TLS_FILE, server_context
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder
from edge_bss.errors import EdgeBssError


def test_on_windows_it_says_where_to_run_it(tmp_path, monkeypatch):
    options = ["--device", "unplugged", "--listen", "127.0.0.1:0", "--state-dir", str(tmp_path)]
    with monkeypatch.context() as patch, pytest.raises(EdgeBssError, match="run it on a board"):
        patch.setattr(sys, "platform", "win32")
        command.main(options, "run", standalone_mode=False)


def test_its_certificate_loads_without_memfd(tmp_path, monkeypatch):
    state, address = StateFolder(tmp_path, problems := Problems()), Address.parse("127.0.0.1:0")
    server_context(state, address)
    saved = (tmp_path / TLS_FILE).read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.delattr(os, "memfd_create")
        server_context(state, address)
    assert ((tmp_path / TLS_FILE).read_bytes(), problems.messages()) == (saved, [])

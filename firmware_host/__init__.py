"""Manage edge-bss boards over the network: the library under the `edge-bss-host` command."""

from edge_bss.wire.calibration import Span
from firmware_host.client import Client
from firmware_host.errors import BoardError, CertificateChanged, Conflict, Rejected, Unreachable, WrongToken
from firmware_host.fleet import Fleet
from firmware_host.meetings import Meeting

__all__ = [
    "BoardError",
    "CertificateChanged",
    "Client",
    "Conflict",
    "Fleet",
    "Meeting",
    "Rejected",
    "Span",
    "Unreachable",
    "WrongToken",
]

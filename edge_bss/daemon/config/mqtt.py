"""The `[mqtt]` table of the daemon's configuration."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from edge_bss.errors import EdgeBssError

_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[\w:.%]*", re.ASCII)


class MqttConfig(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1, max_length=253)]
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    """By default 1883, or 8883 with TLS."""
    tls: bool = False
    ca_file: str | None = None
    """The authority that signed the broker's certificate, if the system does not know it."""
    username: str | None = None
    password: str | None = None
    topic_prefix: Annotated[str, Meta(max_length=200)] = "edge-bss"
    home_assistant: bool = True
    discovery_prefix: Annotated[str, Meta(max_length=200)] = "homeassistant"
    accept_thresholds: bool = False
    """Whether anyone who may publish on the broker may change this board's thresholds."""

    def __post_init__(self) -> None:
        if not _HOST.fullmatch(self.host):
            raise EdgeBssError("host must be a bare name or address; give the port as `port` and TLS as `tls = true`")
        if self.ca_file and not self.tls:
            raise EdgeBssError("ca_file is of no use without TLS; add `tls = true`")
        if self.password is not None and not self.username:
            raise EdgeBssError("a password needs a `username`; add one")
        for key in ("topic_prefix", "discovery_prefix"):
            prefix: str = getattr(self, key)
            if not all(prefix.split("/")) or not prefix.isprintable() or set(prefix) & set("+#$"):
                raise EdgeBssError(f"{key} must be a topic such as office/edge-bss, without +, #, $ or an empty level")

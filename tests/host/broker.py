"""A real mosquitto on loopback, with a password and TLS, and a listener to all that it carries."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_bss.daemon.config.address import Address
from edge_bss.daemon.http.certificate import TLS_FILE, certificate_in, server_context
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder
from tools.rig import until
from tools.rig.boards import reserved_port

USER, PASSWORD = "board", "open sesame"


class Broker:
    def __init__(self, folder):
        folder.mkdir()
        self._config, self._process = folder / "mosquitto.conf", None
        with reserved_port() as plain, reserved_port() as secure:
            self.port, self.tls_port = plain.getsockname()[1], secure.getsockname()[1]
        server_context(StateFolder(folder, Problems()), Address.parse("127.0.0.1:0"))
        self.ca_file = folder / "ca.crt"
        self.ca_file.write_text(certificate_in((folder / TLS_FILE).read_bytes()))
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", USER, PASSWORD], check=True)
        self._config.write_text(
            f"user {getpass.getuser()}\npassword_file {folder / 'passwords'}\nlistener {self.port} 127.0.0.1\n"
            f"listener {self.tls_port} 127.0.0.1\ncertfile {self.ca_file}\nkeyfile {folder / TLS_FILE}\n"
        )

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "these tests need Debian's mosquitto"
        self._process = subprocess.Popen([program, "-c", self._config], stderr=subprocess.DEVNULL)
        until(self._listens, "mosquitto to listen", 60)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.tls_port)) == 0

    def close(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    @contextmanager
    def listener(self):
        """A client, and the latest message of each topic."""
        latest, subscribed = {}, []
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(USER, PASSWORD)
        client.on_message = lambda _client, _data, message: latest.update({message.topic: message})
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.loop_start()
        try:
            until(lambda: subscribed, "the subscription", 60)
            yield client, latest
        finally:
            client.disconnect()
            client.loop_stop()

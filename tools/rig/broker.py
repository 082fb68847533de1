"""A real mosquitto on loopback, with a password and TLS, and a listener to all that it carries."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tools.rig import until
from tools.rig.boards import reserved_port

USER, PASSWORD = "board", "open sesame"


def _make_certificates(folder):
    """An authority with no key usage, as the steps of mosquitto-tls(7) give, and the broker's certificate from it."""
    (folder / "names").write_text("subjectAltName = IP:127.0.0.1\n")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for step in (
        f"req -new -x509 -days 2 -extensions v3_ca {key} -subj /CN=authority -keyout ca.key -out ca.crt",
        f"req -new {key} -subj /CN=broker -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -days 2 -extfile names -out server.crt",
    ):
        subprocess.run(["openssl", *step.split()], cwd=folder, check=True, capture_output=True)


class Broker:
    def __init__(self, folder):
        folder.mkdir()
        self._config, self._process = folder / "mosquitto.conf", None
        with reserved_port() as plain, reserved_port() as secure:
            self.port, self.tls_port = plain.getsockname()[1], secure.getsockname()[1]
        self.ca_file = folder / "ca.crt"
        _make_certificates(folder)
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", USER, PASSWORD], check=True)
        self._config.write_text(
            f"user {getpass.getuser()}\npassword_file {folder / 'passwords'}\nlistener {self.port} 127.0.0.1\n"
            f"listener {self.tls_port} 127.0.0.1\ncertfile {folder / 'server.crt'}\n"
            f"keyfile {folder / 'server.key'}\n"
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

"""A daemon that listens to the network, inside a network of its own."""

import hashlib
import ssl

import pytest

from edge_bss.wire.pairing import Pairing
from tools.rig.daemon import RUN
from tools.rig.tampering import beside, in_own_network, namespaces_work


@pytest.mark.skipif(not namespaces_work(), reason="needs user namespaces")
def test_the_network_gets_only_tls_with_the_certificate_that_pair_names(daemon_on, edge_bss_command, tmp_path):
    with daemon_on("--device", "vmic", "--listen", "0.0.0.0:8750", command=in_own_network(RUN)) as daemon:
        pair = ("pair", "--state-dir", daemon.state_dir)
        pairing = Pairing.parse(edge_bss_command(*pair, "--host", "127.0.0.1", "--read-only").stdout)
        assert (pairing.url, pairing.token) == ("https://127.0.0.1:8750", daemon.read_token)
        certificate = edge_bss_command(*pair, "--certificate").stdout
        assert "PRIVATE" not in certificate
        assert hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest() == pairing.fingerprint
        (tmp_path / "board.pem").write_text(certificate)

        daemon.stop()
        daemon.start()
        curl = ["curl", "-sSf", "--noproxy", "*", "--oauth2-bearer", pairing.token]
        assert beside(daemon.process, *curl, "http://127.0.0.1:8750/v1/status").returncode != 0
        trusting = [*curl, "--cacert", tmp_path / "board.pem", "--connect-to", "::127.0.0.1:8750"]
        done = beside(daemon.process, *trusting, "https://edge-bss/v1/status")
        assert '"run_id"' in done.stdout, done.stderr
        assert "Traceback" not in daemon.log

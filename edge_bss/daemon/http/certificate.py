"""The board's self-signed certificate, which hosts pin."""

import datetime
import os
import re
import socket
import ssl
import sys
import tempfile

from edge_bss.daemon.config.address import Address
from edge_bss.daemon.store.state import StateFolder
from edge_bss.wire.pairing import fingerprint_of

TLS_FILE = "tls.pem"  # The key and the certificate in one, so that no crash can leave one without the other.


def server_context(state: StateFolder, address: Address) -> ssl.SSLContext:
    if context := state.read(TLS_FILE, _context):
        return context
    pem = _new_key_and_certificate(address)
    state.write_when_possible(TLS_FILE, pem)
    return _context(pem)


def certificate_in(pem: bytes) -> str:
    if found := re.search(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", pem, re.DOTALL):
        return found[0].decode()
    raise ValueError("it holds no certificate")


def fingerprint_in(pem: bytes) -> str:
    return fingerprint_of(ssl.PEM_cert_to_DER_cert(certificate_in(pem)))


def network_name() -> str:
    """The name by which mDNS finds this machine."""
    return re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0]) + ".local"


def _context(pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if sys.platform == "linux":
        with os.fdopen(os.memfd_create("tls"), "wb", 0) as file:  # ssl takes only paths, and the disk may be full.
            file.write(pem)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
    else:
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(pem)
            context.load_cert_chain(file.name, password="")
    return context


def _new_key_and_certificate(address: Address) -> bytes:
    # Only a first start pays for these imports.
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "edge-bss")])
    names: list[x509.GeneralName] = [x509.DNSName(name) for name in ("edge-bss", network_name())]
    if not address.ip.is_unspecified:
        names.append(x509.IPAddress(address.ip))
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.datetime(2000, 1, 1))  # A board does not know the date at its first start.
        .not_valid_after(datetime.datetime(9999, 12, 31, 23, 59, 59))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + certificate.public_bytes(pem)

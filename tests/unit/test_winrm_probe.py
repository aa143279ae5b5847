"""The probe's reading of the certificate. Windows closes the connection with its first answer."""

import hashlib
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.drawbridge.proxmox.plugins.module_utils._core.errors import Failure
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.endpoint import WinRmEndpoint
from ansible_collections.drawbridge.proxmox.plugins.plugin_utils._windows.winrm.probe import greet


class Refusing(BaseHTTPRequestHandler):
    def do_POST(self):
        self.close_connection = self.path == "/close"
        headers = f"WWW-Authenticate: Negotiate\r\nConnection: {self.path[1:]}\r\nContent-Length: 0\r\n"
        self.wfile.write(f"HTTP/1.1 401 \r\n{headers}\r\n".encode())


@pytest.fixture
def listener(tmp_path):
    """Its port, and its certificate's fingerprint."""
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=a"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    certificate, pem = builder.sign(key, hashes.SHA256()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "tls.pem").write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port, hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()
        server.shutdown()


@pytest.mark.parametrize("path", ["/close", "/keep-alive"])
def test_the_certificate_is_read_whether_or_not_the_connection_stays(listener, path):
    port, fingerprint = listener
    assert greet(WinRmEndpoint("https", "127.0.0.1", port, path, pin=fingerprint), print).certificate == fingerprint
    with pytest.raises(Failure, match=f"fingerprint is {fingerprint}"):
        greet(WinRmEndpoint("https", "127.0.0.1", port, path), print)

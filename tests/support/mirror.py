"""A web server with one cloud image, and stand-ins for any ISO, for a simulated node to download."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

QCOW2 = b"QFI\xfb" + bytes(20) + (2 << 30).to_bytes(8) + b"clusters"


class Mirror(BaseHTTPRequestHandler):
    delay = 0

    def do_GET(self):
        time.sleep(self.delay)
        self.send_response(200 if self.path.startswith(("/noble.img", "/isos/")) else 404)
        self.end_headers()
        self.wfile.write(QCOW2)

    def log_message(self, *args):
        pass


@contextmanager
def mirror(port: int = 0) -> Iterator[int]:
    """Yield the port on 127.0.0.1."""
    with ThreadingHTTPServer(("127.0.0.1", port), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


if __name__ == "__main__":
    # mirror.py PORT FILE serves until the file is gone.
    with mirror(int(sys.argv[1])):
        while Path(sys.argv[2]).exists():
            time.sleep(0.1)

"""An OpenID Connect issuer on loopback. OpenSSL holds its key."""

import base64
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness.processes import LOOPBACK, Resource, free_port


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Issuer(Resource):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._key = folder / "issuer.pem"
        self._port = free_port()
        self.url = f"http://{LOOPBACK}:{self._port}"

    def start(self) -> None:
        subprocess.run(["openssl", "genrsa", "-out", self._key, "2048"], check=True, capture_output=True)
        modulus = subprocess.check_output(
            ["openssl", "rsa", "-in", self._key, "-noout", "-modulus"], text=True
        )
        key = {"kty": "RSA", "kid": "one", "e": "AQAB", "n": _encode(bytes.fromhex(modulus.split("=")[1]))}
        documents = {
            "/.well-known/openid-configuration": {"issuer": self.url, "jwks_uri": f"{self.url}/keys"},
            "/keys": {"keys": [key]},
        }

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(200 if self.path in documents else 404)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(documents.get(self.path, {})).encode())

        server = self._cleanup.enter_context(ThreadingHTTPServer((LOOPBACK, self._port), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._cleanup.callback(server.shutdown)

    def token(self, permissions: str, seconds: int = 3600, **claims: Any) -> str:
        """A token that expires after `seconds`."""
        usual = {"iss": self.url, "sub": "someone", "aud": "redap", "allowed_hosts": [LOOPBACK]}
        body = usual | {"permissions": [permissions], "exp": int(time.time()) + seconds} | claims
        signed = ".".join(
            _encode(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "one"}, body)
        )
        sign: list[str | Path] = ["openssl", "dgst", "-sha256", "-sign", self._key]
        return f"{signed}.{_encode(subprocess.check_output(sign, input=signed.encode()))}"

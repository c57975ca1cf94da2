"""A small OpenID Connect provider on a loopback port. It signs with `openssl`."""

import base64
import json
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from typing import Any

from harness.processes import LOOPBACK, Resource


class Issuer(Resource):
    url: str

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._key = folder / "issuer.pem"

    def start(self) -> None:
        _openssl("genrsa", "-out", self._key, "2048")
        modulus = _openssl("rsa", "-in", self._key, "-noout", "-modulus").decode().split("=")[1]
        pages: dict[str, Any] = {
            "/keys": {
                "keys": [{"kty": "RSA", "kid": "one", "e": "AQAB", "n": _encode(bytes.fromhex(modulus))}]
            }
        }

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(200 if self.path in pages else 404)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(pages.get(self.path)).encode())

        server = self._cleanup.enter_context(HTTPServer((LOOPBACK, 0), Handler))
        self.url = f"http://{LOOPBACK}:{server.server_port}"
        pages["/.well-known/openid-configuration"] = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        Thread(target=server.serve_forever, daemon=True).start()
        self._cleanup.callback(server.shutdown)

    def token(self, user: str, expires_at: int) -> str:
        claims = {
            "iss": self.url,
            "aud": "redap",
            "sub": user,
            "exp": expires_at,
            "permissions": "read-write",
        }
        signed = ".".join(
            _encode(json.dumps(part).encode()) for part in [{"alg": "RS256", "kid": "one"}, claims]
        )
        return f"{signed}.{_encode(_openssl('dgst', '-sha256', '-sign', self._key, given=signed.encode()))}"


def _openssl(*args: str | Path, given: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *args], input=given, capture_output=True, check=True).stdout


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")

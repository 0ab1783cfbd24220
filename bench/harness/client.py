"""Single requests to a server on loopback."""
import http.client
import json
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .scratch import Failure


class Client:
    """Anything but a 2xx is a Failure. Each request has its own connection, so any thread may call."""

    def __init__(self, port: int, headers: Mapping[str, str] = {}, certificate: Path | None = None) -> None:
        self.port, self.headers = port, headers
        self.tls = ssl.create_default_context(cafile=certificate) if certificate else None
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{port}"

    def fetch(self, path: str, body: object = None, method: str | None = None) -> bytes:
        method = method or ("GET" if body is None else "POST")
        connection = (http.client.HTTPSConnection("127.0.0.1", self.port, timeout=600, context=self.tls) if self.tls
                      else http.client.HTTPConnection("127.0.0.1", self.port, timeout=600))
        try:
            connection.request(method, path, None if body is None else json.dumps(body), self.headers)
            reply = connection.getresponse()
            content = reply.read()
        except (OSError, http.client.HTTPException) as error:
            raise Failure(f"{method} {path}: {error!r}") from error
        finally:
            connection.close()
        if reply.status // 100 != 2:
            raise Failure(f"{method} {path}: {reply.status} {content[:300].decode(errors='replace').strip()}")
        return content

    def call(self, path: str, body: object = None, method: str | None = None) -> Any:
        return json.loads(self.fetch(path, body, method))

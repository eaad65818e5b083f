"""The embedded model's process: `python -m toolrig_cli.embedded.server NAME FOLDER`.

It prints its base URL, loads the model, and serves until its standard input closes.
"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING

from toolrig.tools.spec import Json

if TYPE_CHECKING:
    from toolrig_cli.embedded.engine import Engine

_MAX_BODY_BYTES = 2_000_000
_THREADS_VARIABLE = "TOOLRIG_EMBEDDED_THREADS"


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.name = name
        # One thread owns the engine, so requests queue behind the load and behind each other.
        self._worker = ThreadPoolExecutor(1)
        self._engine = self._worker.submit(_load, folder)

    def answer(self, path: str, body: bytes) -> tuple[int, Json]:
        from toolrig_cli.embedded.routes import ROUTES

        if path not in ROUTES:
            return _error(404, f"There is no {path[:100]}. The routes are {', '.join(ROUTES)}.")
        if failure := self._engine.exception():
            return _error(400, f"The embedded model {self.name} did not load: {failure}.")
        try:
            return 200, {
                "model": self.name,
                **self._worker.submit(ROUTES[path], self._engine.result(), body).result(),
            }
        except ValueError as error:
            return _error(400, str(error)[:1000])


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > _MAX_BODY_BYTES:
            return self._send(*_error(413, f"Send a Content-Length of at most {_MAX_BODY_BYTES:,} bytes."))
        body = self.rfile.read(int(length))
        status, answer = self.server.answer(self.path, body)
        if "choices" in answer and json.loads(body).get("stream"):
            return self._send_as_stream(answer)
        return self._send(status, answer)

    def _send(self, status: int, answer: Json) -> None:
        self._write(status, "application/json", json.dumps(answer))

    def _send_as_stream(self, answer: Json) -> None:
        choice = answer["choices"][0]
        choice["delta"] = choice.pop("message")
        chunk = json.dumps({**answer, "object": "chat.completion.chunk"})
        self._write(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")

    def _write(self, status: int, content_type: str, text: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode("ascii"))

    def log_message(self, format: str, *args: object) -> None:
        """Standard error is the user's terminal."""


def _load(folder: Path) -> "Engine":
    from huggingface_hub.constants import HF_ASSETS_CACHE

    from toolrig_cli.embedded.engine import Engine

    threads = os.environ.get(_THREADS_VARIABLE) or "0"
    if not threads.isdecimal():
        raise ValueError(f"{_THREADS_VARIABLE} must be a whole number")
    return Engine(folder, Path(HF_ASSETS_CACHE, "toolrig"), int(threads))


def _error(status: int, message: str) -> tuple[int, Json]:
    return status, {"error": {"type": "invalid_request_error", "message": message}}


def _serve(name: str, folder: str) -> None:
    # NumPy does little here, and its own pool of threads would spin beside the engine's.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    server = _Server(name, Path(folder))
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
    os._exit(0)  # An ordinary exit would wait for the load, or for the reply being written.


if __name__ == "__main__":
    _serve(*sys.argv[1:])

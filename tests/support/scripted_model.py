"""A local HTTP server that speaks OpenAI's streaming protocol and says what a test tells it to."""

import json
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel(ThreadingHTTPServer):
    """Each entry of `script` answers one request; after them it says "Reply N".

    An entry is text, an HTTP status, or a list of pieces: text, a (tool, arguments) call, a
    threading.Event to wait for, or None to drop the connection.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.keys = [], [], []
        self.hung_up = threading.Event()
        self.settings = {
            "provider": "openai",
            "name": "scripted",
            "base_url": f"http://127.0.0.1:{self.server_port}/v1",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        self.hung_up.set()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path.endswith("/embeddings"):
            return self._embed(server.requests[-1]["input"])
        server.keys.append(self.headers["Authorization"])
        entry = server.script.pop(0) if server.script else f"Reply {len(server.requests)}"
        self.send_response(entry if isinstance(entry, int) else 200)
        self.send_header("Content-Type", "application/json" if isinstance(entry, int | dict) else "text/event-stream")
        self.end_headers()
        if isinstance(entry, int | dict):
            refusal = {"error": {"message": f"refused {self.headers['Authorization']}"}}
            self.wfile.write(json.dumps(entry if isinstance(entry, dict) else refusal).encode())
        else:
            self._stream([entry] if isinstance(entry, str) else entry)
        return None

    def _embed(self, texts):
        """Serve a real model's vectors, so that only the transport is stood in for."""
        data = [
            {"index": n, "embedding": (3 * vector).tolist()}
            for n, vector in enumerate(self.server.encoder.embed(texts))
        ]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data[::-1]}).encode())

    def _stream(self, pieces):
        for number, piece in enumerate(pieces):
            if piece is None:
                return
            if isinstance(piece, threading.Event):
                while not piece.wait(0.01):
                    if select.select([self.connection], [], [], 0)[0]:
                        raise ConnectionError
            elif isinstance(piece, str):
                self._chunk({"content": piece})
            else:
                name, arguments = piece
                start = {"index": number, "id": f"call{number}", "function": {"name": name, "arguments": arguments[:3]}}
                self._chunk({"tool_calls": [start]})
                self._chunk({"tool_calls": [{"index": number, "function": {"arguments": arguments[3:]}}]})
        self._chunk({}, "stop")
        self._send({"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 3}})
        self.wfile.write(b"data: [DONE]\n\n")

    def _chunk(self, delta, finish_reason=None):
        self._send({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    def _send(self, chunk):
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

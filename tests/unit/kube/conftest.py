import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils.entry import Call


class Api(BaseHTTPRequestHandler):
    """Gives the scripted answers in turn, and repeats the last. One that is a function is given the request."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, self.path, json.loads(body or "null")))
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        status, content = answer(*self.server.requests[-1]) if callable(answer) else answer
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer


@pytest.fixture
def api(tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Api)
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    config = {
        "current-context": "x",
        "contexts": [{"name": "x", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))

    def call(*answers, seconds=20, check_mode=False, **params):
        server.answers = list(answers)
        return Call({"kubeconfig": str(tmp_path / "config"), **params}, check_mode, False, Deadline(seconds))

    server.call = call
    yield server
    server.shutdown()
    server.server_close()

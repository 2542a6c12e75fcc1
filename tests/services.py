"""A server on loopback that answers in each service's format, and can be made to misbehave."""

import json
import math
import socket
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread

PROMPT = "Is this {review} negative or positive?\n{text}"


def _ranked(labels, row):
    pairs = sorted(zip(labels, map(float, row), strict=True), key=lambda it: -it[1])
    return [{"label": label, "score": score} for label, score in pairs]


def _huggingface(service, body):
    """Like a pipeline, it gives only the top label unless it is asked."""
    texts = [it if isinstance(it, str) else (it["text"], it["text_pair"]) for it in body["inputs"]]
    rows = [_ranked(service.labels, it) for it in service.score(texts)]
    return rows if "parameters" in body else [it[0] for it in rows]


def _tei(service, body):
    """It takes a list of one or two strings for one input, and refuses more."""
    if isinstance(body["inputs"][0], str):
        raise ValueError("a batch is a list of lists")
    texts = [it[0] if len(it) == 1 else tuple(it) for it in body["inputs"]]
    return [_ranked(service.labels, it) for it in service.score(texts)]


def _mlflow(service, body):
    return {"predictions": [list(map(float, it)) for it in service.score(body["inputs"])]}


def _openai(service, body):
    question, _, text = body["messages"][0]["content"].partition("\n")
    assert question == PROMPT.partition("\n")[0]
    ranked = _ranked(service.labels, service.score([text])[0])
    options = [
        {"token": it["label"][:3].title(), "logprob": math.log(it["score"])} for it in ranked
    ]
    said = service.says(text) or f"{ranked[0]['label'].title()}."
    logprobs = {"content": [options[0] | {"top_logprobs": options}]}
    message = {"role": "assistant", "content": said}
    return {"choices": [{"message": message, "logprobs": logprobs if "logprobs" in body else None}]}


PATHS = {"/": _huggingface, "/predict": _tei, "/invocations": _mlflow}
PATHS["/v1/chat/completions"] = _openai


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _reply(self, status, content, **headers):
        encoded = json.dumps(content).encode()
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(encoded), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(encoded)

    def do_POST(self):
        service = self.server.service
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with service.lock:
            service.connections.add(self.connection)
            service.times.append(time.monotonic())
            fault = service.faults.popleft() if service.faults else service.lasting_fault
        time.sleep(service.delay + 1.5 * (fault == "stall"))
        given = self.headers["Authorization"]
        if service.token and given != f"Bearer {service.token}":
            self._reply(401, {"error": f"{given} is wrong"})
        elif fault == "restart":
            service.restart()
        elif isinstance(fault, int):
            self._reply(fault, {"error": given}, **{"Retry-After": service.retry_after})
        elif len(body.get("inputs", ())) > service.largest_batch:
            self._reply(413, {"error": "too large"})
        elif fault == "few":
            self._reply(200, {"predictions": []} if "invoc" in self.path else [])
        elif fault != "stall":
            self._reply(200, PATHS[self.path.partition("?")[0]](service, body))

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        pass  # a restart hangs up on purpose


class Service:
    """`faults` befall the next requests in turn: a status, "stall", "few", "restart" or None."""

    def __init__(self, function, labels):
        self._function, self.labels, self.lock = function, list(labels), Lock()
        self.asked, self.times, self.connections = [], [], set()
        self.faults, self.lasting_fault, self.retry_after = deque(), None, 0
        self.delay, self.largest_batch, self.token = 0, math.inf, None
        self.says = lambda text: None
        self._listen(0)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def score(self, texts):
        with self.lock:
            self.asked += texts
            return self._function(texts)

    def _listen(self, port):
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.service = self
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def restart(self):
        self.close()
        time.sleep(0.3)
        self._listen(self._server.server_port)

    def described(self, path, format="huggingface", **keys):
        """Write the YAML file that names this service."""
        needs = {"mlflow": {"labels": self.labels}}
        needs["openai"] = {"labels": self.labels, "model": "tiny", "prompt": PROMPT}
        path.write_text(
            json.dumps({"url": self.url, "format": format} | needs.get(format, {}) | keys)
        )
        return path

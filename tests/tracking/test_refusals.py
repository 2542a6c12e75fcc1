"""A store that refuses a write, as a proxy in front of MLflow does with a large file."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from textward.base.progress import Progress
from textward.tracking.runs import Run, experiment_named


class Notes(Progress, list):
    note = list.append


@pytest.fixture(params=[401, 403, 413])
def refusing(request):
    class Refusing(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(request.param)

        do_POST = do_PUT

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_refused_upload_is_set_aside_and_blocks_nothing(refusing, mlflow_client, tmp_path):
    name, notes = f"refused {refusing}", Notes()
    mlflow_client.create_experiment(name, f"{refusing}/api/2.0/mlflow-artifacts/artifacts")
    run = experiment_named(name).start("run", {})
    (tmp_path / "large.bin").write_text("weights")
    run.log_files([tmp_path / "large.bin"])
    run.log([("later", 1, 0)])
    assert not run.catch_up(notes) and "refused 1 writes" in notes[0]
    assert mlflow_client.get_run(run.id).data.metrics == {"later": 1}
    assert "weights" in [it.read_text() for it in run.outbox.folder.glob("refused/*/files/*")]
    assert run.catch_up(notes) and len(notes) == 1


def test_a_bare_status_is_no_outage(refusing):
    run, notes = Run(refusing, id="0" * 32), Notes()
    run.log([("figure", 1, 0)])
    assert not run.catch_up(notes) and "refused" in notes[0] and not run.outbox.waiting()

import subprocess
import sys

import psutil
import pytest

DRIVER = """
import ray
from textward.cluster.session import ray_session

@ray.remote
class Busy:
    def ready(self):
        return True

    def spin(self):
        import time
        time.sleep(600)

with ray_session():
    actor = Busy.remote()
    ray.get(actor.ready.remote())
    work = actor.spin.remote()
    print("up", flush=True)
    ray.get(work)
"""


def still_running(processes):
    alive = []
    for process in processes:
        try:
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
        except psutil.NoSuchProcess:
            pass
    return alive


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Ray ends its processes itself")
@pytest.mark.servers
def test_no_ray_process_outlives_a_killed_driver():
    started = []
    with subprocess.Popen([sys.executable, "-c", DRIVER], stdout=subprocess.PIPE) as driver:
        try:
            assert b"up\n" in iter(driver.stdout.readline, b"")
            started = psutil.Process(driver.pid).children(recursive=True)
            assert any("agent" in " ".join(it.cmdline()).lower() for it in started)
            driver.kill()
            for _ in range(60):
                psutil.wait_procs(still_running(started), timeout=1)
            assert [it.cmdline()[:3] for it in still_running(started)] == []
        finally:
            driver.kill()
            for process in still_running(started):
                process.kill()

"""Starting Ray, and actors."""

import os

from textward.base.environment import (
    collect_garbage_seldom,
    disable_telemetry,
    in_job,
)
from textward.base.job_files import enter_job_folder

# At 0, a local Ray stays on loopback. Otherwise it listens everywhere, and probes for its address.
LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"

# Ray reads these when it is first imported.
disable_telemetry()
if in_job():
    enter_job_folder()
else:
    os.environ.setdefault(LOOPBACK_SWITCH, "0")
if "RAY_RAYLET_PID" in os.environ:  # in a worker
    collect_garbage_seldom()

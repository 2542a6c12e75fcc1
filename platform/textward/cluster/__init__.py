"""Starting Ray, and actors."""

import os

from textward.base.environment import disable_telemetry, in_job

# At 0, a local Ray stays on loopback. Otherwise it listens everywhere, and probes for its address.
LOOPBACK_SWITCH = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"

# Ray reads these when it is first imported.
disable_telemetry()
if not in_job():
    os.environ.setdefault(LOOPBACK_SWITCH, "0")

"""Starting Ray, and actors."""

import os

from textward.base.environment import disable_telemetry

# Ray reads these when it is first imported.
disable_telemetry()
# Keeps a local Ray on loopback. Otherwise it listens everywhere, and finds its address by 8.8.8.8.
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")

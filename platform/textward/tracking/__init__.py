"""Logging to MLflow. No other folder imports it."""

from textward.base.environment import disable_telemetry

disable_telemetry()  # MLflow reads these settings when it is first imported

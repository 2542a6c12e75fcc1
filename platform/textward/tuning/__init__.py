"""The sweep: studies and winners."""

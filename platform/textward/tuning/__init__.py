"""The sweep: studies and winners."""

import textward.cluster  # noqa: F401  (settles Ray's settings before Ray is imported)

"""Ray Tune trainables."""

import textward.cluster  # noqa: F401  (settles Ray's settings before Ray is imported)

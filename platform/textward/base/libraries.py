"""The libraries that textward needs, and their versions on a machine."""

import json
import os
from collections.abc import Iterator, Mapping
from importlib import metadata

from packaging.requirements import Requirement

SUBMITTER = "TEXTWARD_SUBMITTER"  # in a job: the submitter's `needed` and `installed`, as JSON

# Their objects pass between nodes, or they decide the scores.
_SHARED = ("ray", "torch", "transformers", "numpy", "pydantic")

Versions = Mapping[str, str | None]


def needed(shared_only: bool = False) -> list[str]:
    """textward's requirements. A job's copy has no metadata, so it is told them."""
    told = os.environ.get(SUBMITTER)
    listed = json.loads(told)["needed"] if told else metadata.requires("textward") or ()
    every = (it for it in map(Requirement, listed) if not it.marker)
    return [str(it) for it in every if it.name in _SHARED or not shared_only]


def installed(requirements: list[str]) -> Versions:
    def version(name: str) -> str | None:
        try:
            return metadata.version(name).partition("+")[0]
        except metadata.PackageNotFoundError:
            return None

    return {name: version(name) for name in (Requirement(it).name for it in requirements)}


def unmet(requirements: list[str], versions: Versions) -> Iterator[str]:
    for it in map(Requirement, requirements):
        if (version := versions[it.name]) is None:
            yield f"{it.name} is missing"
        elif not it.specifier.contains(version, prereleases=True):
            yield f"{it.name} is {version}, and textward needs {it.specifier}"


def differences(first: Versions, second: Versions) -> Iterator[str]:
    return (f"{it} {first[it]} against {second[it]}" for it in _SHARED if first[it] != second[it])

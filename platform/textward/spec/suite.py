"""The keys of a suite: what the regression gate audits, and what it lets pass."""

from typing import Annotated

from pydantic import Field

from textward.spec.schema import AuditSpec, DataSpec, Seed, Settings, Share, ThreatSpec


class Threshold(Settings):
    floor: Share = 0.0
    max_drop: Share = 0.01


class Thresholds(Settings):
    clean_accuracy: Threshold = Threshold()
    proven_accuracy: Threshold = Threshold()
    attacked_accuracy: Threshold = Threshold()
    significance: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.01
    class_significance: Annotated[float, Field(gt=0, le=1, strict=True)] = 0.05

    def by_figure(self) -> dict[str, Threshold]:
        return {
            "clean": self.clean_accuracy,
            "lower": self.proven_accuracy,
            "upper": self.attacked_accuracy,
        }


class Suite(Settings):
    name: Annotated[str, Field(min_length=1, max_length=200)] = "suite"
    data: DataSpec
    threat: ThreatSpec
    audit: AuditSpec = AuditSpec()
    thresholds: Thresholds = Thresholds()
    seed: Seed = 0

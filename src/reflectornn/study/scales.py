"""A scale sets how much training and testing the study does."""

from dataclasses import dataclass
from typing import Any

from reflectornn.networks.settings import PAPER_HELD_OUT


@dataclass(frozen=True)
class Scale:
    name: str
    published: dict[str, Any]  # its schedule, where that is not the paper's
    comparisons: dict[str, Any]  # theirs; all see the same samples, so that a slower one loses nothing
    network_samples: int  # of each test, for the networks and the control
    default_samples: int  # the first of those, for the default method, which is slower


SCALES = {
    scale.name: scale
    for scale in (
        Scale(
            "smoke",
            {"samples": 1024, "epochs": 2, "batch": 128, "validation": 128},
            {"samples": 1024, "epochs": 1, "steps": 3, "batch": 32, "validation": 32},
            network_samples=64,
            default_samples=6,
        ),
        Scale(
            "cpu",
            {"samples": 409_600, "minutes": 46, "validation": 5000},
            {"samples": 204_800, "epochs": 1, "pretraining_epochs": 1, "batch": 128, "validation": 512},
            network_samples=4000,
            default_samples=256,
        ),
        Scale("full", {}, {}, network_samples=PAPER_HELD_OUT, default_samples=512),
    )
}

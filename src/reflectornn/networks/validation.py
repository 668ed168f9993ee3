"""Scores a trained model on held-out samples, and finds its bands and its limits from them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from reflectornn.arrays import Array
from reflectornn.networks.batches import FEWEST_PIXELS, as_batch, draw_windows, joined
from reflectornn.networks.feeds import as_tensors
from reflectornn.networks.settings import Settings
from reflectornn.networks.trainable import Trainable
from reflectornn.simulation.sets import draw_set

ERROR_LAW_SAMPLES = 2048
PIXEL_STRIDE = 16  # neighbouring pixels err alike, so a few suffice for a quantile


def validation_batches(
    settings: Settings, most: int | None = None, name: str = "validation"
) -> Iterator[tuple[int, dict[str, Array]]]:
    """Yield small batches, each with the number of its recipe."""
    seed, first = settings.schedule.seed, 0
    rng, total = np.random.default_rng(seed), most or settings.schedule.validation
    if name == "validation":
        total = min(total, settings.schedule.validation)
    for number, item in enumerate(settings.mixture):
        places = range(first, first := first + max(2, round(total * item.share)))
        for samples in draw_set(name, places, seed, item.recipe, wavelength=settings.wavelength):
            yield number, as_batch(samples, draw_windows(rng, len(samples.nk), item.cropped_share))


@torch.no_grad()
def validate(model: Trainable, settings: Settings) -> dict[str, Any]:
    """Return the accuracy and the limits that are stored in a model's file."""
    device, mixture = next(model.parameters()).device, settings.mixture
    some = [batch for _, batch in validation_batches(settings, ERROR_LAW_SAMPLES)]
    model.learn_errors(as_tensors(joined(some), device))
    rows = []
    for number, arrays in validation_batches(settings):
        batch = as_tensors(arrays, device)
        (found, log_error), truth = model.predict(batch), batch["nk"][:, 1:]
        seen = batch["seen"][:, None, None].expand_as(truth)
        squares, level, control = (
            (values * seen).sum((1, 2, 3)) / seen.sum((1, 2, 3))
            for values in ((found - truth) ** 2, truth, (batch["nk"][:, :1] - truth) ** 2)
        )
        standard_error = ((found - truth).abs() / log_error.exp())[..., ::PIXEL_STRIDE]
        row = {
            "recipe": torch.full((len(truth),), number),
            "standard_error": standard_error[seen[..., ::PIXEL_STRIDE].bool()],
            "ras": 1 - squares.sqrt() / level,
            "control": 1 - control.sqrt() / level,
            "largest": batch["nk"][:, 0].amax(-1),
        }
        rows.append({name: values.cpu().numpy() for name, values in row.items()})
    pooled = joined(rows)
    ras, control_ras = (
        [float(np.median(pooled[name][pooled["recipe"] == number])) for number in range(len(mixture))]
        for name in ("ras", "control")
    )
    cropped = any(item.cropped_share for item in mixture)
    return {
        # 95% of the validation points lie within 1.96 deviations.
        "band_factor": float(np.quantile(pooled["standard_error"], 0.95) / 1.96),
        "validation_median_ras": ras,
        "control_median_ras": control_ras,
        "limits": {
            **dict(zip("nk", map(float, pooled["largest"].max(0)), strict=True)),
            "film_nm": [min(x.recipe.film_nm[0] for x in mixture), max(x.recipe.film_nm[1] for x in mixture)],
            "na": max(item.recipe.na[1] for item in mixture),
            "fewest_pixels": FEWEST_PIXELS if cropped else len(settings.wavelength) - 2,
        },
    }

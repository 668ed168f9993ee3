"""`reflectornn train`: remakes the shipped network."""

import logging
import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from reflectornn.errors import InputError


def train(
    output: Annotated[Path, Option("--output", "-o", help="For checkpoints and model.zip.")] = Path(
        "training"
    ),
    steps: Annotated[int, Option(min=1, help="Each on a fresh batch.")] = 18000,
    batch: Annotated[int, Option(min=8, max=4096, help="Samples a step.")] = 96,
    seed: Annotated[int, Option(min=0)] = 0,
    validation: Annotated[
        int, Option(min=8, max=10000, help="Samples on which to calibrate the bands.")
    ] = 2000,
    bf16: Annotated[bool, Option("--bf16", help="Faster on GPUs and on CPUs with AVX-512 BF16.")] = False,
    compiled: Annotated[bool, Option("--compile", help="Faster, but needs a C++ compiler.")] = False,
) -> None:
    """Train the network on simulated samples. Run it again to resume after an interruption."""
    from reflectornn.output.folder import check_free

    model = output / "model.zip"
    check_free(output, overwrite=True)
    if model.exists():
        raise InputError(f"{model} is a finished model. Choose another folder.")
    try:
        from reflectornn.networks.export import export
        from reflectornn.networks.training import Schedule, fit
    except ModuleNotFoundError as error:
        raise InputError(
            f'Training needs {error.name}. In the project\'s folder, run: pip install ".[train]"'
        ) from None

    for chatty in ("lightning.pytorch.utilities.rank_zero", "torch.onnx"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", message=".*LeafSpec|.*resuming from a checkpoint")
    learner = fit(output, Schedule(steps, batch, seed), bf16=bf16, compiled=compiled)
    command = f"reflectornn train --steps {steps} --batch {batch} --seed {seed} --validation {validation}"
    about = export(learner, model, command + " --bf16" * bf16 + " --compile" * compiled, validation)
    print(f"Median RAS on fresh samples of the paper's recipe: {about['validation_median_ras'][0]:.4f}")
    print(f"Wrote {model}. Use it with: reflectornn retrieve --model {model}")

"""`reflectornn train`: the shipped network, the paper's model, or one for the user's own samples."""

import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from reflectornn.errors import InputError, needing
from reflectornn.files import holding


def train(
    settings_file: Annotated[
        Path | None, Argument(help="A TOML file of settings. Options take precedence.", show_default=False)
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for checkpoints, curves and model.zip.")
    ] = Path("training"),
    preset: Annotated[
        str | None, Option(help="The model: shipped (the default), or paper for the published one.")
    ] = None,
    samples: Annotated[
        int | None, Option(help="The size of the paper's training set. By default 800,000.")
    ] = None,
    epochs: Annotated[int | None, Option(help="The epochs of the paper's model. By default 200.")] = None,
    minutes: Annotated[float | None, Option(help="Fit the schedule into this much training time.")] = None,
    steps: Annotated[
        int | None, Option(help="The most steps to take. The shipped network took 18,000.")
    ] = None,
    batch: Annotated[
        int | None, Option(help="The samples in each step. By default 96, or 512 for the paper's model.")
    ] = None,
    seed: Annotated[int | None, Option(help="The random seed. By default 0.")] = None,
    validation: Annotated[
        int | None, Option(help="How many samples score the model and calibrate its bands.")
    ] = None,
    devices: Annotated[
        int, Option(min=1, max=64, help="How many GPUs, or processes if there is no GPU.")
    ] = 1,
    bf16: Annotated[
        bool, Option("--bf16", help="Use bfloat16, which is faster on CPUs with AVX-512 BF16.")
    ] = False,
    compiled: Annotated[
        bool, Option("--compile", help="Compile the model for speed. It needs a C++ compiler.")
    ] = False,
) -> None:
    """Train or fine-tune a network on simulated samples. Run it again to resume after an interruption."""
    from reflectornn.networks.model_file import NAME
    from reflectornn.networks.settings import make_settings, read_table
    from reflectornn.output.folder import check_free

    table = {} if settings_file is None else read_table(settings_file)
    if preset is not None:
        table["preset"] = preset.lower()
    limits = {"samples": samples, "epochs": epochs, "steps": steps, "minutes": minutes}
    options: dict[str, Any] = {**limits, "batch": batch, "seed": seed, "validation": validation}
    settings, path = make_settings(table, **options), output / NAME
    check_free(output, overwrite=True)
    words = ["reflectornn train", *([settings_file.name] if settings_file else [])]
    words += ["--preset paper"] * (settings.preset == "paper")
    words += [
        f"--{name} {value}" for name in options if (value := getattr(settings.schedule, name)) is not None
    ]
    command = " ".join(words + ["--bf16"] * bf16 + ["--compile"] * compiled)
    with needing("train", "Training"):
        from reflectornn.networks import export, training
        from reflectornn.networks.learner import Machine
    from reflectornn.output.curves import write_curves

    with holding(path) if training.is_first_device() else nullcontext():
        if path.exists():
            raise InputError(f"{path} is a finished model. Choose another folder.")
        model, records = training.train(settings, output, Machine(devices, bf16, compiled))
        if not training.is_first_device():
            return
        curves = {name: record.columns() for name, record in records.items()}
        write_curves(curves, output / "curves" / "curves.png")
        about = export.export(model, settings, records, path, command)
    if settings.preset == "paper":
        shutil.rmtree(output / "samples")
    ours, control = about["validation_median_ras"][0], about["control_median_ras"][0]
    print(f"Trained {about['parameters']:,} parameters for {about['steps']:,} steps.")
    print(f"Median RAS on validation samples: {ours:.4f}; the baseline unchanged scores {control:.4f}.")
    if ours <= control:
        print("It does not beat that control, so train it for longer before you use it.")
    print(f"Wrote {path}. Use it with: reflectornn retrieve --model {path}")

"""Before a run resumes, this checks that its frames have the same source and were read in the same way."""

from typing import Any

from reflectornn.api.experiment import FILE_FIELDS, Experiment
from reflectornn.errors import InputError
from reflectornn.live.corrections import Corrections
from reflectornn.live.folder import Folder
from reflectornn.live.ocean import Ocean
from reflectornn.live.rereading import AFRESH, Options, read_again, reading_options
from reflectornn.live.sources import Replay, readings_of
from reflectornn.measurement.readings import Reading
from reflectornn.measurement.recording import Recording


def check_origin(recording: Recording, origin: str | None) -> None:
    if recording.count and (earlier := recording.about().get("source")) != origin:
        raise InputError(
            f"{recording.path} was recorded from {earlier or 'another source'}. To keep two runs apart, "
            "choose another folder for this one."
        )


def resume(recording: Recording, source: object, experiment: Experiment, overwrite: bool) -> None:
    """Makes the frames so far agree with those to come, or refuses."""
    about, now = recording.about(), reading_options(experiment)
    earlier = about["reading"] if "reading" in about else _of_version_1(about.get("settings", {}))
    if isinstance(source, Ocean):
        _check_corrections(recording, Corrections(*about.get("corrections", ())), source)
    if recording.count and isinstance(source, Folder):
        if earlier != now:
            recording.rewrite(read_again(recording, source, experiment, earlier), reading=now)
        _pass_over_recorded_files(recording, source, overwrite)
    elif recording.count and isinstance(source, Replay):
        _check_replay(recording, source, now.get("quantity"), overwrite)
    elif (
        (frame := recording.usual)
        and frame.quantity
        and _conflict(earlier.get("quantity"), now.get("quantity"))
    ):
        raise InputError(f"The frames in {recording.path} are recorded as {frame.quantity}. {AFRESH}")
    recording.note(reading=now)


def _of_version_1(settings: Options) -> Options:
    options = {name: settings[name] for name in ("unit", "layout") if name in settings}
    quantity = "counts" if settings.keys() & FILE_FIELDS[2:] else settings.get("quantity")
    return options | ({"quantity": quantity.strip().lower()} if quantity else {})


def _check_corrections(recording: Recording, recorded: Corrections, source: Ocean) -> None:
    if (wanted := source.corrections or Corrections()) != recorded and recording.count:
        raise InputError(
            f"The frames in {recording.path} are {recorded}, but the references are {wanted}. {AFRESH}"
        )
    recording.note(corrections=wanted)


def _check_replay(recording: Recording, replay: Replay, quantity: str | None, overwrite: bool) -> None:
    pairs = zip(recording.frames(), readings_of(replay.spectra), strict=False)
    if recording.count > len(replay.spectra.values) or not all(
        _agree(old.taken_as(quantity), new) for old, new in pairs
    ):
        if not overwrite:
            raise InputError(
                f"The series is not the one that {recording.path} was recorded from, or is read in another "
                "way. Choose another folder, or ask to overwrite, which begins the replay again."
            )
        recording.rewrite([])


def _agree(old: Reading, new: Reading) -> bool:
    return old.holds_the_same(new) and old.quantity == new.quantity and not _is_relabelled(old, new)


def _is_relabelled(old: Reading, new: Reading) -> bool:
    return old.exposure != new.exposure or _conflict(old.stimulus, new.stimulus)


def _conflict(one: Any, other: Any) -> bool:
    """Whether two values differ. None and NaN conflict with nothing."""
    return None not in (one, other) and (one < other or other < one)


def _pass_over_recorded_files(recording: Recording, folder: Folder, overwrite: bool) -> None:
    """Skip files that are already recorded, unless changed: those may be corrected, or another run's."""
    amended, replaced = list[Reading](), list[str]()
    for name in folder.names():
        readings = list({x.identity: x for x in reversed(folder.peek(name))}.values())  # the first of each
        twins = [(twin, x) for x in readings if (twin := recording.twin(x))]
        own = [(twin, x) for twin, x in twins if twin.name == name or folder.was_renamed(twin, x)]
        amended += [x for twin, x in own if _is_relabelled(twin, x) or not _is_a_stage_of(twin, x)]
        if len(twins) < len(readings) and _has_lost_a_frame(recording.named(name), readings):
            replaced.append(name)
        if readings and sum(twin.name == name and twin.holds_the_same(x) for twin, x in own) == len(readings):
            folder.pass_over(name, len(readings[0].wavelength))
    if (changed := list(dict.fromkeys(replaced + [x.name for x in amended]))) and not overwrite:
        raise InputError(
            f"{', '.join(changed[:3])}{' and others' * (len(changed) > 3)} changed after being recorded in "
            f"{recording.path}. {AFRESH} To go on with this one, ask to overwrite"
            f"{': it then holds both the old spectra and the new' * bool(replaced)}."
        )
    for reading in amended:
        recording.amend(reading)


def _has_lost_a_frame(frames: list[Reading], readings: list[Reading]) -> bool:
    """Whether a recorded frame is gone from its file.

    A file that has given more frames than it holds does not count, since its program keeps overwriting it.
    """
    identities = {x.identity for x in readings}
    return len(frames) <= len(readings) and not all(
        x.identity in identities or any(_is_a_stage_of(x, y) for y in readings) for x in frames
    )


def _is_a_stage_of(one: Reading, other: Reading) -> bool:
    return one.holds_the_same(other) or one.is_part_of(other) or other.is_part_of(one)

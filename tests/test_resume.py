"""A live run that goes on replaces its own results, and no others unasked."""

import shutil
import sqlite3
import threading
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

import numpy as np
import planted
import pytest
from lab import SAMPLE, frames_in, spectrum, text
from planted import WAVELENGTH

import reflectornn as rr
from reflectornn.api.experiment import describe
from reflectornn.live.resume import resume
from reflectornn.live.sources import Replay, readings_of
from reflectornn.measurement.recording import Recording
from reflectornn.measurement.spectra import Spectra

pytestmark = pytest.mark.usefixtures("unrendered")
STORED = Path(__file__).with_name("stored")


def finish(source, output, **options):
    """What is there is taken, and the run ends."""
    (stop := threading.Event()).set()
    options = {**SAMPLE, "page": False, "report": False, "stop": stop, "tell": lambda _: None, **options}
    return rr.watch(source, output, **options)


def write_film(path, progress):
    film = planted.film(progress)
    np.savetxt(path, np.c_[WAVELENGTH, film.real, film.imag], header="nm n k")


def test_results_are_replaced_unasked_only_by_the_same_run(tmp_path):
    (incoming := tmp_path / "incoming").mkdir()
    (incoming / "0.csv").write_text(text(0))
    write_film(film := tmp_path / "film.csv", 0)
    finish(incoming, out := tmp_path / "out", baseline=film)
    (incoming / "1.csv").write_text(text(1))
    film = film.rename(tmp_path / "moved.csv")
    assert frames_in(finish(incoming, out, baseline=film).spectra) == [0, 1]

    def refused(words, **options):
        before = {path: path.read_bytes() for path in out.iterdir() if path.suffix != ".sqlite"}
        with pytest.raises(rr.InputError, match=words):
            finish(incoming, out, baseline=film, **options)
        assert {path: path.read_bytes() for path in before} == before

    refused("a change of method", method="physics")
    write_film(film, 0.1)
    refused("a change of baseline")
    write_film(film, 0)
    (out / "excitons.csv").write_text("line,state,stimulus,unit\n")
    refused(r"excitons\.csv, written or changed")
    (out / "excitons.csv").unlink()
    with (out / "states.csv").open("a") as file:
        file.write("my own note\n")
    refused(r"states\.csv, written or changed")
    write_film(film, 0.1)
    finish(incoming, out, baseline=film, overwrite=True)
    assert rr.load(out).baseline == pytest.approx(planted.film(0.1))


def test_a_replay_goes_on_only_with_the_series_that_it_began(tmp_path):
    def replay(*frames, quantity="reflectance"):
        values = np.array([spectrum(frame) for frame in frames])
        return Replay(Spectra(WAVELENGTH, values, quantity, quantity_known=True), 1000)

    experiment = describe({"series": "series.csv"})
    with closing(Recording(tmp_path / "recording.sqlite")) as recording:
        for reading in readings_of(replay(0, 1).spectra):
            recording.add(reading)
        resume(recording, replay(0, 1, 2), experiment, False)
        for other in (replay(0, 5, 2), replay(0), replay(0, 1, quantity="ratio")):
            with pytest.raises(rr.InputError, match="not the one"):
                resume(recording, other, experiment, False)
        assert recording.count == 2
        resume(recording, replay(0, 5, 2), experiment, True)
        assert recording.count == 0


def test_the_quantity_of_a_source_that_gives_none_can_be_mended_either_way(tmp_path):
    path = tmp_path / "recording.sqlite"
    for frame, quantity in enumerate(("ratio", "contrast", "percent")):
        with closing(Recording(path)) as recording:
            resume(recording, [], describe({"series": path, "quantity": quantity}), False)
            recording.add(rr.Reading(WAVELENGTH, 100 * spectrum(frame)))
        assert rr.read_spectra(path).quantity == quantity.replace("percent", "reflectance")
    assert frames_in(rr.read_spectra(path).values) == [0, 1, 2]


def test_a_recording_of_version_1_resumes(tmp_path):
    before = rr.read_spectra(shutil.copy(STORED / "recording-1.sqlite", tmp_path / "recording.sqlite"))
    source = [rr.Reading(before.wavelength, before.values[1], 90, "C")]
    result = finish(source, tmp_path)
    assert list(result.stimulus) == [20, 80, 90]
    assert result.spectra == pytest.approx(before.values[[0, 1, 1]])


def test_a_folder_recorded_in_version_1_resumes_with_its_quantity_mended(tmp_path):
    (incoming := tmp_path / "incoming").mkdir()
    for frame in range(2):
        np.savetxt(incoming / f"{frame}.csv", np.c_[WAVELENGTH, 100 * spectrum(frame)], delimiter=",")
    with closing(Recording(path := tmp_path / "recording.sqlite")) as recording:
        values = np.loadtxt(incoming / "0.csv", delimiter=",")[:, 1].copy()
        identity = blake2b(values[1:-1].tobytes(), digest_size=16).hexdigest()
        recording.add(rr.Reading(WAVELENGTH, values, quantity="ratio", name="0.csv", identity=identity))
        recording.note(source=str(incoming.resolve()), settings={"quantity": "Ratio", "method": "hybrid"})
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "ALTER TABLE frames DROP dark_subtracted; ALTER TABLE frames DROP counted_for; "
            "PRAGMA user_version = 1"
        )
    (tmp_path / "nk.csv").write_text("of inputs that version 1 knew only by name")
    with pytest.raises(rr.InputError, match="overwrite"):
        finish(incoming, tmp_path, quantity="percent")
    assert frames_in(finish(incoming, tmp_path, quantity="percent", overwrite=True).spectra) == [0, 1]


def test_a_recording_of_version_2():
    spectra = rr.read_spectra(STORED / "recording-2.sqlite")
    assert (list(spectra.stimulus), spectra.stimulus_unit) == ([20, 80], "C")
    assert spectra.values[0] == pytest.approx(
        rr.reflectance(spectra.wavelength, planted.STACK, planted.film(0, spectra.wavelength))
    )

import signal
import sys
import time
from contextlib import closing

import lab
import numpy as np
import planted
import pytest
from lab import SAMPLE, frames_in, spectrum, text, until, watching
from planted import STACK, WAVELENGTH, error

import reflectornn as rr
from reflectornn.api.experiment import describe
from reflectornn.live import processor
from reflectornn.live.history import MOST_SNAPSHOTS, Board, Scene, Snapshot
from reflectornn.measurement import recording
from reflectornn.measurement.recording import Recording
from reflectornn.simulation.stage import HeatingStage

pytestmark = pytest.mark.usefixtures("unrendered")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture
def incoming(tmp_path):
    (folder := tmp_path / "incoming").mkdir()
    return folder


def quietly(source, output, **options):
    return rr.watch(source, output, page=False, tell=lambda _: None, **{**SAMPLE, "report": False, **options})


def test_a_generator_is_a_source_and_leaves_what_retrieve_would(tmp_path):
    source = ((WAVELENGTH[::-1], spectrum(at)[::-1], 20 + at) for at in range(6))
    result = quietly(source, tmp_path, report=True)
    batch = rr.retrieve(WAVELENGTH, [spectrum(at) for at in range(6)], **SAMPLE)
    assert result.n == pytest.approx(batch.n)
    assert list(rr.load(tmp_path).stimulus) == [20, 21, 22, 23, 24, 25]
    names = {"nk.csv", "states.csv", "result.nc", "overview.png", "report.html", "recording.sqlite"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert rr.retrieve_files(tmp_path / "recording.sqlite", **SAMPLE).n == pytest.approx(batch.n)


def test_an_untidy_folder_gives_each_spectrum_once_and_in_order(incoming, tmp_path):
    def path(frame):
        return incoming / f"flake_{frame}.csv"

    for frame in (1, 0):
        path(frame).write_text(text(frame))
    (incoming / "dark.csv").write_text(text(99))
    with watching(incoming, tmp_path / "out", report=False) as run:
        time.sleep(1.5)
        path(2).write_text(text(2)[: text(2).index("\n", 2000) + 1])  # whole lines, but too few
        path(3).write_text(text(3)[:-9])  # all lines, but the last number is cut
        path(5).write_text(text(5))
        (incoming / "flake_6.tmp").write_text(text(6))
        (incoming / "flake_7.csv").write_bytes(bytes(range(256)))
        time.sleep(0.4)
        for frame in (2, 3, 4):
            path(frame).write_text(text(frame))
        (incoming / "flake_6.tmp").rename(path(6))
        time.sleep(0.4)
        path(5).rename(incoming / "flake_5b.csv")
        (incoming / "flake_9.csv").write_text(text(4))
        path(8).write_text(text(8))
    assert frames_in(run.result.spectra) == [0, 1, 2, 3, 4, 5, 6, 8]
    assert run.result.trusted.all()
    assert any("dark.csv is left out" in line for line in run.news)


def test_a_first_file_whose_writer_stalls_is_replaced_once_it_is_whole(incoming, tmp_path):
    (incoming / "0.csv").write_text(text(0)[: text(0).index("\n", 2000) + 1])
    with watching(incoming, tmp_path / "out", report=False) as run:
        time.sleep(2)
        for frame in range(3):
            (incoming / f"{frame}.csv").write_text(text(frame))
    assert frames_in(run.result.spectra) == [0, 1, 2]


def test_files_named_by_their_stimulus_keep_the_order_in_which_they_came(incoming, tmp_path):
    with watching(incoming, tmp_path / "out", report=False) as run:
        for frame, kelvin in enumerate((300, 200, 100)):
            (incoming / f"flake_{kelvin}K.csv").write_text(text(frame))
            time.sleep(0.3 if frame else 1.6)
    assert frames_in(run.result.spectra) == [0, 1, 2]
    assert (list(run.result.stimulus), run.result.stimulus_unit) == ([300, 200, 100], "K")


def test_a_file_that_grows_by_rows(incoming, tmp_path):
    def row(head, values):
        return f"{head}," + ",".join(f"{x:.10f}" for x in values) + "\n"

    rows = [row(f"{20 + frame} C", spectrum(frame)) for frame in range(9)]
    (log := incoming / "run.csv").write_text(row("wavelength_nm", WAVELENGTH) + "".join(rows[:3]))
    with watching(log, tmp_path / "out", report=False) as run, log.open("a") as file:
        time.sleep(1.5)
        for piece in (
            rows[3][:500],
            rows[3][500:],
            "oops,1,2\n" + rows[4],
            "".join(rows[5:8]) + rows[8][:-4],
        ):
            file.write(piece)
            file.flush()
            time.sleep(0.15)
    assert frames_in(run.result.spectra) == list(range(8))
    assert list(run.result.stimulus) == list(range(20, 28))


def test_a_file_that_grows_by_columns(incoming, tmp_path):
    with watching(incoming / "run.csv", tmp_path / "out", report=False) as run:
        for count in (1, 2, 4):
            np.savetxt(
                incoming / "run.csv", np.transpose([WAVELENGTH, *map(spectrum, range(count))]), delimiter=","
            )
            time.sleep(0.3)
    assert frames_in(run.result.spectra) == [0, 1, 2, 3]


def test_a_run_starts_from_its_first_lit_frame_and_names_a_blocked_one(tmp_path):
    frames = [np.zeros(240), spectrum(0), spectrum(1), 0.01 * spectrum(2), spectrum(3)]
    result = quietly([(WAVELENGTH, values) for values in frames], tmp_path)
    assert list(result.trusted) == [False, True, True, False, True]
    assert result.settings["baseline_state"] == 1


@pytest.mark.parametrize("place", [0, 2])
def test_a_frame_that_is_twice_too_bright_costs_no_other(tmp_path, place):
    stack = "film 25 / SiO2 90 / Ag"  # so bright that twice is impossible
    truth = np.array([lab.truth(at) for at in range(4)])
    frames = np.array([rr.reflectance(WAVELENGTH, stack, film) for film in truth])
    frames += np.random.default_rng(0).normal(0, 0.001, frames.shape)
    frames[place] *= 2
    result = quietly([(WAVELENGTH, values) for values in frames], tmp_path, stack=stack)
    assert np.delete(result.trusted, place).all()
    assert error(result, truth) < 0.003


def test_a_first_frame_that_is_too_bright_but_possible_gives_way_to_the_next(tmp_path):
    result = quietly([(WAVELENGTH, (1 if at else 2) * spectrum(at)) for at in range(3)], tmp_path)
    assert result.settings["baseline_state"] == 1
    assert result.trusted[1:].all()
    assert error(result, np.array([lab.truth(at) for at in range(3)])) < 0.003


def test_the_view_follows_a_correction_and_a_change_of_the_usual_axis(tmp_path):
    experiment, board = describe({"series": tmp_path, **SAMPLE}), Board("")
    with closing(Recording(tmp_path / "recording.sqlite")) as saved:
        follower = processor.Processor(experiment, {"series": [saved.path]}, saved, board, print)
        cut = np.r_[spectrum(2)[:-1], 0]
        for frame, values in ((0, spectrum(0)[:150]), (1, spectrum(1)), (2, cut), (2, spectrum(2))):
            identity = f"{frame} {len(values)}"
            saved.add(rr.Reading(WAVELENGTH[: len(values)], values, name=f"{frame}.csv", identity=identity))
            while follower.advance():
                pass
    assert [x.frame for x in board.scene.snapshots] == [0, 1, 2]
    assert board.scene.snapshots[2].curve("measured") == pytest.approx(spectrum(2))


def test_a_slow_fit_makes_the_view_skip_but_not_the_record(tmp_path, monkeypatch):
    seen, track = [], processor.Processor._track

    def slowly(self, way, reading):
        seen.append(reading.stimulus)
        self._cost = 0.5
        time.sleep(0.05)
        track(self, way, reading)

    def source():
        yield from ((WAVELENGTH, spectrum(at), at) for at in range(60))
        until(lambda: 59 in seen)

    monkeypatch.setattr(processor.Processor, "_track", slowly)
    assert frames_in(quietly(source(), tmp_path).spectra) == list(range(60))
    assert len(seen) < 30


def test_a_source_that_fails_leaves_the_results_so_far(tmp_path):
    def source():
        yield from ((WAVELENGTH, spectrum(at)) for at in range(2))
        yield "nonsense"

    with pytest.raises(rr.InputError, match="must yield a Reading"):
        quietly(source(), tmp_path)
    assert frames_in(rr.load(tmp_path).spectra) == [0, 1]


def test_other_results_and_other_runs_are_not_touched(incoming, tmp_path):
    quietly([(WAVELENGTH, spectrum(0))], out := tmp_path / "out")
    with pytest.raises(rr.InputError, match="another source"):
        quietly(incoming, out)
    with pytest.raises(rr.InputError, match="another source"):
        quietly([], out, origin="a replay")
    with pytest.raises(rr.InputError, match="overwrite"):  # a spectrometer may be on to another sample
        quietly([(WAVELENGTH, spectrum(1))], out)
    for at in range(2):
        named = quietly([(WAVELENGTH, spectrum(at))], tmp_path / "named", origin="stage")
    assert frames_in(named.spectra) == [0, 1]
    with pytest.raises(rr.InputError, match="overwrite"):
        quietly([], tmp_path / "named", origin="stage", method="physics")
    with closing(Recording(out / "recording.sqlite")), pytest.raises(rr.InputError, match="in use"):
        quietly([], out)
    (out / "recording.sqlite").unlink()
    with pytest.raises(rr.InputError, match="overwrite"):
        quietly([], out)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"stack": None}, "needs bare"),
        ({"stack": "SiO2 90 / Si"}, "hold the film"),
        ({"baseline": "MoS22"}, "MoS2"),
    ],
)
def test_wrong_settings_are_refused_before_anything_is_recorded(incoming, tmp_path, mistake, words):
    with pytest.raises(rr.InputError, match=words):
        quietly(incoming, tmp_path / "out", **mistake)
    assert not (tmp_path / "out").exists()


def test_a_run_that_was_not_told_its_quantity_can_be_mended(tmp_path):
    with pytest.raises(rr.InputError, match="percent"):
        quietly([(WAVELENGTH, 100 * spectrum(at)) for at in (0, 1)], tmp_path)
    result = quietly([(WAVELENGTH, 100 * spectrum(2))], tmp_path, quantity="percent")
    assert frames_in(result.spectra) == [0, 1, 2]
    assert frames_in(rr.read_spectra(tmp_path / "recording.sqlite", quantity="percent").values) == [0, 1, 2]


def test_a_recording_past_the_limit_is_thinned_and_not_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MOST_VALUES", 4 * 240)
    result = quietly([(WAVELENGTH, spectrum(at)) for at in range(10)], tmp_path)
    assert frames_in(result.spectra) == [0, 3, 6, 9]
    assert "4 of its 10 frames" in result.settings["preparation"][-1]


@posix_only
@pytest.mark.parametrize("kind", ["folder", "replay"])
def test_kills_lose_nothing_and_ctrl_c_finishes(incoming, tmp_path, kind):
    np.savetxt(tmp_path / "saved.csv", np.transpose([WAVELENGTH, *map(spectrum, range(60))]), delimiter=",")
    np.savetxt(
        tmp_path / "film.csv", np.c_[WAVELENGTH, planted.film(0).real, planted.film(0).imag], header="nm n k"
    )
    source = [incoming] if kind == "folder" else ["saved.csv", "--replay", "--rate", 25]
    words = ["live", *source, "--stack", STACK, "--baseline", "film.csv", "--no-page", "-o", "out"]
    for first, seconds in ((0, 1.3), (20, 0.05), (40, None)):
        with lab.command(tmp_path, *words) as process:
            assert "Recording" in process.stdout.readline()
            for frame in range(first, first + 20):
                (incoming / f"{frame}.csv").write_text(text(frame))
            time.sleep(seconds or 0)
            if seconds or kind == "folder":
                process.send_signal(signal.SIGKILL if seconds else signal.SIGINT)
            said = process.stdout.read()
        if not first:  # so that these can only come from the recording
            for frame in range(len(rr.read_spectra(tmp_path / "out/recording.sqlite").values))[:20]:
                (incoming / f"{frame}.csv").unlink()
    assert process.returncode == 0, said
    assert frames_in(rr.load(tmp_path / "out").spectra) == list(range(60))


@posix_only
def test_a_full_disk_stops_the_run_and_leaves_the_recording_readable(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))"
    with lab.command(
        tmp_path, "live", "--demo", "--rate", 500, "--no-page", "-o", "out", before=limit
    ) as process:
        said = process.stdout.read()
    assert process.returncode == 2
    assert "disk is full" in said
    assert "Traceback" not in said
    saved = rr.read_spectra(tmp_path / "out/recording.sqlite")
    assert f"The {len(saved.values)} frames so far are safe" in said
    assert saved.values[-1] == pytest.approx(HeatingStage(saved.wavelength).spectrum(len(saved.values) - 1))


def test_the_view_keeps_a_bounded_even_history_and_the_newest():
    scene = Scene(WAVELENGTH, planted.film(0), "reflectance", "")
    for frame in range(10_001):
        film = planted.film(frame / 10_000) if frame in (0, 4992, 10_000) else WAVELENGTH
        scene.add(
            Snapshot(frame, 0, 0, frame != 777, "", [None, None, film.real, film.imag], scene.resonance)
        )
    assert [state.frame for state in scene.snapshots if not state.trusted] == [777]
    frames = [state.frame for state in scene.snapshots if state.trusted]
    assert MOST_SNAPSHOTS / 2 <= len(frames) <= MOST_SNAPSHOTS + 1
    assert (frames[0], frames[-1], len(set(np.diff(frames[:-1])))) == (0, 10_000, 1)
    found = [state.exciton for state in scene.snapshots if state.frame in (0, 4992, 10_000)]
    assert found == pytest.approx([1.88, 1.86, 1.84], abs=0.003)


def test_ten_thousand_frames_of_cycles_do_not_fade():
    stage = HeatingStage(WAVELENGTH, frames_a_cycle=1000)
    tracker = rr.Tracker(WAVELENGTH, stage.spectrum(0), bare=stage.bare(), baseline="MoS2")
    rows = []
    for frame in range(1, 10_001):
        state = tracker.update(stage.spectrum(frame))
        rows.append(
            (error(state, stage.truth(frame)), state.n_std.mean(), planted.cover(state, stage.truth(frame)))
        )
        assert state.trusted
    (first_error, first_band, _), *_, (last_error, last_band, last_cover) = np.reshape(
        rows, (10, -1, 3)
    ).mean(1)
    assert last_error < max(1.5 * first_error, 0.003)
    assert last_band < 1.3 * first_band
    assert last_cover > 0.9


@pytest.mark.parametrize("event", ["spike", "new line", "blocked", "lamp jump", "leap"])
def test_a_slow_run_notices_a_sudden_event_at_once(event):
    rng, energy = np.random.default_rng(0), 1239.842 / WAVELENGTH

    def measured(film):
        return rr.reflectance(WAVELENGTH, STACK, film) + rng.normal(0, 0.001, 240)

    tracker = rr.Tracker(WAVELENGTH, measured(planted.film(0)), **SAMPLE)
    for frame in range(1, 41):
        tracker.update(measured(planted.film(frame / 400)))
    film = planted.film(0.4 if event == "leap" else 0.1)
    if event == "new line":
        film = np.sqrt(film**2 + 0.03 / (1.72**2 - energy**2 - 0.03j * energy))
    values = measured(film) * {"blocked": 0.01, "lamp jump": 1.3}.get(event, 1)
    values[100] += 0.3 * (event == "spike")
    state = tracker.update(values)
    assert state.trusted == (event != "blocked")
    assert error(state, film) < 0.004

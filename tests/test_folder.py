"""A watched folder into a recording, with no fit, and with a clock that the test moves."""

import os
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import watchfiles
from hypothesis import given
from hypothesis import strategies as st
from lab import frames_in, spectrum, text
from planted import WAVELENGTH

import reflectornn as rr
from reflectornn.api.experiment import describe
from reflectornn.live import folder, watcher
from reflectornn.live.recorder import Recorder
from reflectornn.live.rereading import reading_options
from reflectornn.live.resume import resume
from reflectornn.measurement.recording import Recording


class Bench:
    """Its drive sends no notices."""

    def __init__(self, place):
        self.place, self.now, self.news = place / "incoming", 0.0, []
        self.place.mkdir()
        self.recording = Recording(place / "recording.sqlite")

    def start(self, overwrite=False, **options):
        experiment = describe({"series": self.place, **options})
        read = folder.reader(experiment, reading_options(experiment).get("quantity"))
        self.source = folder.Folder(self.place, read, [], self.news.append, experiment.stimulus_unit)
        resume(self.recording, self.source, experiment, overwrite)
        self._recorder, self._ticks = Recorder(self.source, self.recording, None, None), iter(self.source)
        self.wait(1.5)

    def wait(self, seconds):
        for _ in range(round(4 * seconds)):
            self.now += 0.25
            self._recorder._record(self._ticks, lambda: True)

    def sleep(self, seconds):
        self.now += seconds

    def stop(self):
        self._recorder._record(self.source.last_readings(), lambda: False)

    def save(self, name, words, seconds=0.0):
        (self.place / name).write_text(words)
        self.wait(seconds)

    @property
    def series(self):
        return self.recording.spectra(None)[0]


@pytest.fixture(scope="module")
def new_bench(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watchfiles, "watch", lambda *_, **__: iter(set, None))

        def make():
            bench = Bench(tmp_path_factory.mktemp("bench"))
            clock = SimpleNamespace(monotonic=lambda: bench.now, sleep=bench.sleep, time=time.time)
            for module in (folder, watcher):
                patch.setattr(module, "time", clock)
            return closing(bench.recording), bench

        yield make


@pytest.fixture
def bench(new_bench):
    closer, bench = new_bench()
    with closer:
        yield bench


def table(values, wavelength=WAVELENGTH, head="nm,R"):
    rows = np.c_[wavelength, np.transpose(values)]
    return f"{head}\n" + "".join(",".join(f"{x:.10f}" for x in row) + "\n" for row in rows)


def half(frame, lines=140):
    return "".join(text(frame).splitlines(keepends=True)[: lines + 1])


@pytest.mark.parametrize("head", ["nm,R", "nm,reflectance"])
def test_mending_the_quantity_records_no_file_twice_and_mends_those_that_are_gone(bench, head):
    for frame in range(3):
        bench.save(f"{frame}.csv", table(100 * spectrum(frame), head=head))
    bench.start()
    (bench.place / "1.csv").unlink()
    bench.save("3.csv", table(100 * spectrum(3), head=head))
    for _ in range(2):
        bench.start(quantity="percent")
        assert frames_in(bench.series.values) == [0, 1, 2, 3]
    bench.start(quantity="ratio")
    assert (frames_in(bench.series.values / 100), bench.series.quantity) == ([0, 1, 2, 3], "ratio")


def test_mending_the_unit_reads_the_files_again_or_says_that_it_cannot(bench):
    for frame in range(3):
        bench.save(f"{frame}.csv", table(spectrum(frame), 1239.841984 / WAVELENGTH, "x,R"))
    bench.start(unit="um")
    bench.start(unit="eV")
    assert frames_in(bench.series.values) == [0, 1, 2]
    assert bench.series.wavelength == pytest.approx(WAVELENGTH)
    (bench.place / "1.csv").unlink()
    with pytest.raises(rr.InputError, match=r"other options \(unit eV\).*1\.csv"):
        bench.start(unit="um")
    assert frames_in(bench.series.values) == [0, 1, 2]


def test_columns_choose_the_frames_and_can_be_mended(bench):
    for at in range(2):
        bench.save(f"{at}.csv", table([spectrum(3 * at + x) for x in range(3)], head="nm,Ra,Rb,Rc"))
    for columns, frames in (("Rb", [1, 4]), ("all", [0, 1, 2, 3, 4, 5]), ("Rc", [2, 5])):
        bench.start(columns=columns)
        assert frames_in(bench.series.values) == frames


def test_frames_keep_what_their_files_say_of_their_counts(bench):
    for frame in range(2):
        head = "Integration Time (sec): 0.5\nnm,counts/s (dark corrected)"
        bench.save(f"{frame}.csv", table(1e4 * spectrum(frame), head=head))
    bench.start()
    assert (bench.series.dark_subtracted, list(bench.series.counted_for)) == (True, [0.5, 0.5])
    bench.save("2.csv", table(1e4 * spectrum(2), head="nm,counts"), 1.5)
    assert np.isnan(bench.series.values).all(1).tolist() == [False, False, True]


@pytest.mark.parametrize("place", [0, 2])
def test_a_file_that_stops_half_way_crops_only_itself(bench, place):
    bench.start()
    for frame in range(4):
        bench.save(f"{frame}.csv", half(frame) if frame == place else text(frame), 3)
    values = bench.series.values
    assert frames_in(np.delete(values, place, 0)) == [x for x in range(4) if x != place]
    assert values[place] == pytest.approx(np.r_[spectrum(place)[:140], [np.nan] * 100], nan_ok=True)


@pytest.mark.parametrize("place", [0, 1])
def test_a_stray_wider_file_costs_no_other(bench, place):
    names = ["3_50C.csv", "1_30C.csv", "2_40C.csv"]
    names.insert(place, "lamp.csv")
    bench.start()
    for name in names:
        stray = table(np.linspace(0, 1, 500), np.linspace(300, 900, 500))
        bench.save(name, stray if name == "lamp.csv" else text(int(name[0])), 3)
    assert frames_in(np.delete(bench.series.values, place, 0)) == [1, 2, 3]
    assert list(np.delete(bench.series.stimulus, place)) == [30, 40, 50]


@pytest.mark.parametrize(
    ("names", "options", "as_they_came", "in_the_end"),
    [
        (["0_20C", "1_20C", "2_80C", "3_20C"], {}, [20, 20, 80, 20], [20, 20, 80, 20]),
        (["0_20C", "1_20C"], {}, [20, 20], [20, 20]),
        (["0_1V_20C", "1_1V_80C", "2_1V_20C"], {}, [None, 80, 20], [20, 80, 20]),
        (["0_1V_20C", "1_1V_80C", "1_1V_80C"], {}, [None, 80, 80], [20, 80, 80]),
        (["0_1V_20C", "1_2V_80C"], {"stimulus_unit": "C"}, [20, 80], [20, 80]),
    ],
)
def test_every_file_keeps_its_stimulus(bench, names, options, as_they_came, in_the_end):
    bench.start(**options)
    for frame, name in enumerate(names):
        bench.save(f"{name}.csv", text(frame), 3)
    assert [x.stimulus for x in bench.recording.frames()] == as_they_came
    assert (list(bench.series.stimulus), bench.series.stimulus_unit) == (in_the_end, "C")


def test_a_frame_has_the_time_at_which_its_file_was_saved(bench):
    for frame in range(3):
        bench.save(f"{frame}.csv", text(frame))
        os.utime(bench.place / f"{frame}.csv", (0, 1.5e9 + 60 * frame))
    bench.start()
    bench.start(quantity="ratio")
    assert [x.time - 1.5e9 for x in bench.recording.frames()] == [0, 60, 120]


def by_rows(frame):
    return "".join(",".join(f"{x:.10f}" for x in row) + "\n" for row in (WAVELENGTH, spectrum(frame)))


def descending(frame):
    return table(spectrum(frame)[::-1], WAVELENGTH[::-1])


@given(
    st.sampled_from([text, descending, by_rows]),
    st.integers(0, 2),
    st.lists(st.integers(1, 30) | st.integers(1, 5000), min_size=1, max_size=2),
    st.booleans(),
)
def test_wherever_a_file_pauses_it_ends_as_one_whole_frame(new_bench, form, paused, lacking, restart):
    closer, bench = new_bench()
    with closer:
        bench.start()
        for frame in range(3):
            for count in sorted(lacking, reverse=True) * (frame == paused):
                bench.save(f"{frame}.csv", form(frame)[:-count], 2.5)
            bench.save(f"{frame}.csv", form(frame))
            bench.start() if restart else bench.wait(2.5)
        assert frames_in(bench.series.values) == [0, 1, 2]


def test_a_copy_or_a_second_save_that_pauses_leaves_no_trace(bench):
    bench.start()
    for name, words in (("0", text(0)), ("1", text(1)), ("0", half(0)), ("2", half(1)), ("2", text(1))):
        bench.save(f"{name}.csv", words, 3)
    assert frames_in(bench.series.values) == [0, 1]


def test_overwritten_and_late_filled_files_are_found_with_no_notice(bench):
    bench.save("0.csv", text(0))
    bench.start()
    bench.save("1.csv", "", 8)
    assert any("Left out" in line for line in bench.news)
    bench.save("2.csv", text(3), 8)
    bench.save("1.csv", text(2), 1.5)
    bench.save("0.csv", text(1), 1.5)
    assert frames_in(bench.series.values) == [0, 1, 2, 3]
    bench.save("0.csv", text(4), 0.25)
    bench.save("2.csv", text(5))
    bench.stop()
    assert frames_in(bench.series.values) == [0, 1, 4, 2, 3, 5]


def test_an_overwritten_file_that_keeps_its_size_and_date_is_found(bench, monkeypatch):
    bench.save("now.csv", text(0))
    bench.start()
    monkeypatch.setattr(bench.source._watcher, "look_at", lambda names: {})
    bench.save("now.csv", text(1), 1.5)
    assert frames_in(bench.series.values) == [0, 1]


def test_a_renamed_file_gives_its_frame_the_new_stimulus(bench):
    for frame in range(2):
        bench.save(f"{frame}_{frame}V.csv", text(frame))
    bench.start()
    (bench.place / "1_1V.csv").rename(bench.place / "1_5V.csv")
    bench.wait(1.5)
    assert list(bench.series.stimulus) == [0, 5]
    (bench.place / "1_5V.csv").rename(bench.place / "1_7V.csv")
    with pytest.raises(rr.InputError, match=r"1_7V\.csv changed"):
        bench.start()
    bench.start(overwrite=True)
    assert list(bench.series.stimulus) == [0, 7]


def test_a_file_that_changed_between_runs_is_not_taken_unasked(bench):
    for frame in range(2):
        bench.save(f"{frame}.csv", text(frame))
    bench.start()
    bench.save("0.csv", table(spectrum(0), WAVELENGTH + 0.25))
    bench.save("1.csv", text(2))
    with pytest.raises(rr.InputError, match=r"1\.csv, 0\.csv changed"):
        bench.start()
    assert frames_in(bench.series.values) == [0, 1]
    bench.start(overwrite=True)
    assert [x.wavelength[0] for x in bench.recording.frames()] == [420.25, 420, 420]
    bench.save("1.csv", text(3))  # by now it is known as a file that gets overwritten
    bench.start()
    assert frames_in(np.array([x.values for x in bench.recording.frames()])) == [0, 1, 2, 3]

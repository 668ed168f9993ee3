"""What a live run puts on the board: times and rates, skipped frames, notices and advice."""

import time
from contextlib import closing, contextmanager

import numpy as np
import planted
import pytest
from lab import SAMPLE, spectrum
from planted import WAVELENGTH

import reflectornn as rr
from reflectornn.api.experiment import describe
from reflectornn.live import history, processor
from reflectornn.live.clock import Clock
from reflectornn.live.history import Board
from reflectornn.live.sources import Replay
from reflectornn.measurement.recording import Recording
from reflectornn.measurement.spectra import Spectra

pytestmark = pytest.mark.usefixtures("unrendered")
W = WAVELENGTH[::3]
UNKNOWN = {"stack": "film 0-400 / Si", "na": 0, "vary_index": False, "vary_thickness": True}
KNOWN = {**UNKNOWN, "baseline": 2.0}
NM = 8.0 * np.arange(-1, 23).clip(0)  # the first two frames are bare
GROWN = planted.noisy([planted.by_tmm(W, [(2.0, nm)]) for nm in NM])


@contextmanager
def following(folder, readings, options, clock=None):
    """The board, once the processor has nothing left to do."""
    board, told = Board("", clock=clock or Clock()), []
    with closing(Recording(folder / "recording.sqlite")) as saved:
        follower = processor.Processor(
            describe({"series": folder, **options}), {"series": [saved.path]}, saved, board, told.append
        )

        def add(*more):
            for reading in more:
                saved.add(reading)
            while follower.advance():
                pass

        add(*readings)
        yield board, told, add


def run(source, folder, options):
    return rr.watch(source, folder, page=False, tell=lambda _: None, report=False, origin="it", **options)


def timed(seconds):
    return [rr.Reading(W, values, time=1e9 + at) for values, at in zip(GROWN, seconds, strict=True)]


EVERY_4_S, COPIED = 4.0 * np.arange(24), np.arange(24) // 8 * 0.004
IN_MINUTES = [rr.Reading(W, values, at / 15, "min") for at, values in enumerate(GROWN)]


@pytest.mark.parametrize(
    ("readings", "is_replay", "rate", "unit"),
    [
        (timed(EVERY_4_S), False, 2, "nm/s"),
        (timed(EVERY_4_S), True, 8, "nm/frame"),
        (timed(COPIED), False, 8, "nm/frame"),
        (IN_MINUTES, True, 2, "nm/s"),
    ],
)
def test_a_live_rate_is_in_seconds_only_if_they_are_the_experiments(
    tmp_path, readings, is_replay, rate, unit
):
    with following(tmp_path, readings, KNOWN, Clock(is_replay)) as (board, _, _):
        assert np.median([x.rate for x in board.scene.snapshots[6:]]) == pytest.approx(rate, rel=0.03)
        assert board.scene.rate_unit == unit


@pytest.mark.parametrize("source", [timed(COPIED), Replay(Spectra(W, GROWN), 1e4)])
def test_a_final_rate_is_not_by_the_pace_of_a_copy_or_a_replay(tmp_path, source):
    result = run(source, tmp_path, KNOWN)
    assert (result.time, result.rate_unit, result.rate[12]) == (None, "nm/state", pytest.approx(8, rel=0.03))
    assert rr.retrieve_files(tmp_path / "recording.sqlite", **KNOWN).rate_unit == "nm/state"


def test_a_recording_keeps_its_times_when_it_is_retrieved(tmp_path):
    with closing(Recording(tmp_path / "recording.sqlite")) as saved:
        for reading in timed(EVERY_4_S):
            saved.add(reading)
    result = rr.retrieve_files(tmp_path / "recording.sqlite", states="2-20", **KNOWN)
    assert (np.diff(result.time), result.rate_unit) == (pytest.approx(4), "nm/s")
    assert result.rate[4:] == pytest.approx(2, rel=0.05)


def test_an_unknown_film_grows_from_nothing_through_a_resumed_run(tmp_path):
    with following(tmp_path, timed(EVERY_4_S)[:3], UNKNOWN) as (board, told, _):
        assert [x.trusted for x in board.scene.snapshots] == [False] * 3
        assert (board.scene.baseline, board.advice, told) == (None, "", [])
    with closing(Recording(tmp_path / "recording.sqlite")) as saved:
        saved.note(source="it")
    result = run(timed(EVERY_4_S)[3:], tmp_path, UNKNOWN)
    assert result.trusted.all()
    assert result.thicknesses == pytest.approx(NM, abs=1)
    assert (result.time, result.rate_unit) == (pytest.approx(EVERY_4_S), "nm/s")
    assert "over 92 s in all" in result.settings["preparation"][-1]
    assert result.rate[6:] == pytest.approx(2, rel=0.05)


def test_skipped_frames_fill_in_as_if_none_had_been(tmp_path, monkeypatch):
    def seen(folder):
        with following(folder, timed(EVERY_4_S), KNOWN, Clock(is_replay=True)) as (board, _, _):
            return board.scene.revision, [(x.frame, x.thickness, x.rate) for x in board.scene.snapshots]

    monkeypatch.setattr(processor, "COST_MEMORY", 1)
    _, unhurried = seen(tmp_path / "slow")
    monkeypatch.setattr(processor, "LONGEST_LAG", 0.02)
    shown, filled_in = seen(tmp_path / "fast")
    assert shown > len(filled_in) == 24
    assert np.array(filled_in) == pytest.approx(np.array(unhurried), nan_ok=True)


def test_filling_in_gives_way_once_it_has_held_up_a_new_frame(tmp_path, monkeypatch):
    *first, last = timed(EVERY_4_S)
    track = processor.Processor._track

    def slowly(self, way, reading):
        if way is self._behind and self._recording.count == len(first):
            self._recording.add(last)
            time.sleep(0.05)
        track(self, way, reading)

    for name, value in {"LONGEST_LAG": 0.02, "COST_MEMORY": 1, "REST": 1e4}.items():
        monkeypatch.setattr(processor, name, value)
    monkeypatch.setattr(processor.Processor, "_track", slowly)
    with following(tmp_path, first, KNOWN) as (board, _, _):
        assert (board.scene.snapshots[-1].frame, board.catching_up) == (23, 22)


def test_a_frame_that_cannot_be_followed_is_marked_and_its_notice_clears(tmp_path, monkeypatch):
    good = timed(EVERY_4_S)
    with following(tmp_path, [good[0], rr.Reading(W, 100 * GROWN[1], name="1.csv")], KNOWN) as (
        board,
        told,
        add,
    ):
        add(good[2])
        assert "1.csv is recorded, but cannot be followed" in board.notice
        assert [x.reasons for x in board.scene.snapshots] == ["", *told, ""]
        monkeypatch.setattr(history, "NOTICE_LASTS", -1)
        add()
        assert board.notice
        add(good[3])
        assert not board.notice


def test_a_wrong_baseline_is_named_with_the_way_to_resume(tmp_path):
    readings = [rr.Reading(WAVELENGTH, spectrum(at)) for at in range(2)]
    with following(tmp_path, readings, {**SAMPLE, "baseline": "SiO2"}) as (board, told, _):
        assert "the baseline (SiO2) and the stack" in board.advice
        assert "--overwrite" in board.advice
        assert [board.advice in x for x in told] == [True]
        assert board.scene.baseline is None

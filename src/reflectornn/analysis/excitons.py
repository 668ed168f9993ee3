"""Follows exciton lines through the states of a result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
from scipy.optimize import linear_sum_assignment

from reflectornn.analysis.line_fit import ENERGY, HEIGHT, WIDTH
from reflectornn.analysis.peaks import MOST_LINES, Absorption, FittedLine
from reflectornn.analysis.residuals import continuous, difference
from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.optics.oscillators import HC
from reflectornn.retrieval.result import Result

LARGEST_JUMP = 0.03  # of its energy, beyond its width, from one state to the next
FIELDS = ("energy", "energy_std", "width", "width_std", "strength", "strength_std", "shift", "shift_std")

Track = dict[int, FittedLine]  # one line, by state


@dataclass(frozen=True, eq=False)
class Line:
    """A line adds strength E0^2 / (E0^2 - E^2 - i width E) to eps, with energies in eV.

    NaN marks a state that does not show the line.
    """

    energy: Array
    energy_std: Array
    width: Array
    width_std: Array
    strength: Array
    strength_std: Array
    shift: Array  # of the energy, from the state nearest the start that shows the line
    shift_std: Array


@dataclass(frozen=True, eq=False)
class Excitons(Mapping[str, Line]):
    """Maps names to lines. The starting state's are A, B, C... by energy, and later ones X1, X2..."""

    lines: dict[str, Line]
    result: Result

    def __getitem__(self, name: str) -> Line:
        return self.lines[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.lines)

    def __len__(self) -> int:
        return len(self.lines)

    def first_state(self, name: str) -> int:
        """Return the state nearest to the starting one that shows this line."""
        seen = np.flatnonzero(np.isfinite(self[name].energy))
        return int(seen[abs(seen - self.result.settings["baseline_state"]).argmin()])

    def farthest_state(self, name: str) -> int:
        """Return the state in which this line has shifted most."""
        return int(np.nanargmax(abs(self[name].shift)))

    def table(self) -> dict[str, Array]:
        states = np.arange(len(self.result.stimulus))
        return {
            "line": np.repeat(list(self.lines), len(states)),
            **self.result.labels(np.tile(states, len(self))),
            **{
                name + "_ev" * ("strength" not in name): np.ravel([getattr(x, name) for x in self.values()])
                for name in FIELDS
            },
        }

    def __repr__(self) -> str:
        rows = []
        for name, line in self.items():
            seen = np.flatnonzero(np.isfinite(line.energy))
            rows += [f"{name}, in {len(seen)} of {len(line.energy)} states"] + [
                f"  state {self.result.name_of(at)}: {line.energy[at]:.4f} +- {line.energy_std[at]:.4f} eV, "
                f"width {1e3 * line.width[at]:.1f} +- {1e3 * line.width_std[at]:.1f} meV, strength "
                f"{line.strength[at]:.3g} +- {line.strength_std[at]:.2g}"
                + f", shift {1e3 * line.shift[at]:.1f} +- {1e3 * line.shift_std[at]:.1f} meV"
                * bool(line.shift_std[at])
                for at in np.unique([seen[0], self.first_state(name), self.farthest_state(name), seen[-1]])
            ]
        return "\n".join(rows) or "No line stands out of the error bands."


def absorption_of(result: Result, state: int) -> Absorption:
    index = result.n[state] + 1j * result.k[state]
    deviations = [
        np.sqrt(2) * abs(index) * np.hypot(n[state], k[state])
        for n, k in ((result.n_std, result.k_std), (result.dn_std, result.dk_std))
    ]
    quantity = result.settings["quantity"]
    residual = np.nan_to_num(difference(result.spectra[state], result.fit[state], quantity))
    for unused in result.left_out.values():
        residual[unused[state]] = 0
    energy, deviation, of_change, spectrum = np.flip(
        [HC / result.wavelength, *deviations, continuous(result.fit[state], quantity) + residual], 1
    )
    return Absorption(energy, index[::-1] ** 2, deviation, of_change, spectrum, float(residual.std()) + 1e-12)


def find_excitons(result: Result) -> Excitons:
    """Finds the lines in each trusted state, and follows them outward from the starting state."""
    trusted = np.flatnonzero(result.trusted)
    if not len(trusted):
        raise InputError(
            f"No state of this result is trusted, so it has no lines to fit. {result.reasons[0]}"
        )
    first = trusted[abs(trusted - result.settings["baseline_state"]).argmin()]
    tracks: list[Track] = []
    _extend(tracks, absorption_of(result, first), first, [])
    tracks.sort(key=lambda track: track[first].line[ENERGY])
    names = list(ascii_uppercase[: len(tracks)])
    for onward in (trusted[trusted > first], trusted[trusted < first][::-1]):
        latest = [_nearest(track, first).line for track in tracks]
        for state in onward:
            _extend(tracks, absorption_of(result, state), state, latest)
    names += [f"X{number + 1}" for number in range(len(tracks) - len(names))]
    lines = {name: _line(track, first, len(result.n)) for name, track in zip(names, tracks, strict=True)}
    return Excitons(lines, result)


def _extend(tracks: list[Track], absorption: Absorption, state: int, latest: list[Array]) -> None:
    """Adds this state to the tracks and to `latest`, which holds each line as it was last seen."""
    peaks, known = absorption.peaks(), np.reshape(latest, (-1, 3))
    reach = (known[:, WIDTH] + LARGEST_JUMP * known[:, ENERGY])[:, None]
    cost = ((known[:, ENERGY, None] - peaks[:, ENERGY]) / reach) ** 2
    cost += 0.2 * np.log(known[:, WIDTH, None] / peaks[:, WIDTH]) ** 2
    pairs = [
        (line, peak)
        for line, peak in zip(*linear_sum_assignment(cost.clip(max=1)), strict=True)
        if cost[line, peak] < 1
    ]
    seeds = {line: np.r_[peaks[peak, ENERGY], known[line, 1:]] for line, peak in pairs}
    # A line that has sunk to a shoulder makes no peak, but can still be fitted.
    for line, last in enumerate(known):
        alone = all(abs(last[ENERGY] - x[ENERGY]) > min(last[WIDTH], x[WIDTH]) / 2 for x in seeds.values())
        if alone and len(seeds) < MOST_LINES and line not in seeds:
            seeds[line] = last
    new = np.delete(peaks, [peak for _, peak in pairs], 0)
    kept = absorption.select(np.reshape(list(seeds.values()), (-1, 3)), new)
    fitted = absorption.with_errors(np.array(list(kept.values()))) if kept else []
    for row, found in zip(kept, fitted, strict=True):
        if row < len(seeds):
            tracks[owner := list(seeds)[row]][state] = found
            latest[owner] = found.line
        else:
            tracks.append({state: found})
            latest.append(found.line)


def _nearest(track: Track, first: int) -> FittedLine:
    return track[min(track, key=lambda state: abs(state - first))]


def _line(track: Track, first: int, states: int) -> Line:
    columns, origin = np.full((len(FIELDS), states), np.nan), _nearest(track, first)
    for state, fitted in track.items():
        line = fitted.line
        strength = line[HEIGHT] * line[WIDTH] / line[ENERGY]
        slopes = np.vstack([np.eye(3)[[ENERGY, WIDTH]], strength * np.array([-1, 1, 1]) / line])
        of_shift = fitted.change_variance + origin.change_variance + (fitted.moved - origin.moved) ** 2
        variances = np.append(
            np.diag(slopes @ fitted.covariance @ slopes.T), of_shift * (fitted is not origin)
        )
        columns[::2, state] = line[ENERGY], line[WIDTH], strength, line[ENERGY] - origin.line[ENERGY]
        columns[1::2, state] = np.sqrt(variances.clip(0))
    return Line(*columns)

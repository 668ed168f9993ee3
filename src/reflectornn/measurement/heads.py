"""Reads what a column's heading, or a line of a header, says about the values."""

import re
from functools import lru_cache

from reflectornn.measurement.quantities import ELLIPSOMETRIC, QUANTITIES

IN_PERCENT = {"percent": "reflectance", "percent-transmittance": "transmittance"}
SERIES_QUANTITIES = (*QUANTITIES, *IN_PERCENT)  # what a user may say that a series holds
FILE_QUANTITIES = (*SERIES_QUANTITIES, *ELLIPSOMETRIC)


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])", re.IGNORECASE)


PERCENT = re.compile(
    r"[(\[]\s*%\s*[a-z]*\s*[)\]]|%\s*([rt]|refl\w*|trans\w*)(?![a-z])|(?<!\d)(?<!\d )%"
    r"|per ?cent|(?<![a-z\d])pct",
    re.IGNORECASE,
)
_R, _R0, _MINUS = "r ?", "r_?0 ?", "- ?"
_FORMULAS = {
    "(R-R0)/(R+R0)": rf"\({_R}{_MINUS}{_R0}\) ?/ ?\(({_R}\+ ?{_R0}|{_R0}\+ ?{_R})\)",
    "(R0-R)/R0": rf"\({_R0}{_MINUS}{_R}\) ?/ ?r_?0",
    "(R-R0)/R": rf"\({_R}{_MINUS}{_R0}\) ?/ ?r(?!_?0)",
    "contrast": rf"\({_R}{_MINUS}{_R0}\) ?/ ?r_?0",
}
_ANY_FORMULA = re.compile("|".join(_FORMULAS.values()), re.IGNORECASE)
_QUANTITIES = {
    "contrast": _words(r"contrast|differential|(d|delta ?|\u0394)r ?/ ?r_?0?"),
    "ratio": _words(r"ratio|r ?/ ?r_?0"),
    "reflectance": _words(r"refl([eé][a-z]*)?|(r|ref\.?)[ _]*[(\[]?%|反射率?"),
    "transmittance": _words(r"trans(m[a-z]*)?|t[ _]*[(\[]?%|^t$|透[过過射]率?"),
    "absorbance": _words(r"abs(orb[a-z]*|orpt[a-z]*)?|a[ _]*[(\[]?%|吸光度|吸收率?|吸収率?"),
    "psi": _words(r"psi|\u03c8"),
    "delta": _words(r"^delta(?! ?[a-z=\d-])"),
    "counts": _words(r"counts?|cnts?|cts|cps|adu|计数|カウント"),
}
_PERCENT_FIRST = re.compile(r"%\s*([rta])(?![a-z])", re.IGNORECASE)
INTENSITY = _words(r"intensit[a-zäé]+|强度|強度")
PER_SECOND = re.compile(r"/ ?s(ec)?\b|per[ _]sec|cps", re.IGNORECASE)
DARK_SUBTRACTED = re.compile(
    r"(bg|background|dark)[ _-]?(corr|sub)[a-z]*|(minus|-) ?(bg|background|dark)$", re.IGNORECASE
)
PROCESSED = _words(r"norm(ali[sz]ed)?|corr(ected)?|scaled|offset|shifted|filtered|interp[a-z]*")
COUNTER = re.compile(
    r"\W*(frame|roi|region|row|col(umn)?|pixel|px|chan(nel)?|index|idx|no|nr|number|#|unnamed: 0|point|scan"
    r"|step|state|id|序号|番号)([ _]?(no|nr|number|index|id|#))?\W*",
    re.IGNORECASE,
)
SETTING = re.compile(
    r"\W*(time|timestamp|elapsed|date|temp|temperature|gate|bias|voltage|v_?[bt]?g|field|current|power"
    r"|pressure|raman[ _]shift|strain|angle|aoi|exposure|integration|thickness|position"
    r"|温度|时间|時間|电压|電圧)(?![a-z])(\D|(?<=cm-)1)*",
    re.IGNORECASE,
)
# Columns that stand beside a spectrum. The first that fits counts, so "fit error" is an error.
_ROLES = {
    "error": _words(
        r"[rt]?err(ors?)?|[rt]?std(ev|dev|err)?|s\.?d|sem|sigma|\u03c3|unc(ert[a-z]*)?|deviation|variance"
        r"|noise|snr|weights?|ci|(lower|upper).bound|flag|(?<!\d)(?<!\d[ _])min(?!\W*\d|[)\]])"
        r"|max|^[du]_?[rty]$|\u00b1|\+/?-|fehler|误差|誤差|偏差"
    ),
    "fit": _words(
        r"[rt]?fit(ted)?|bestfit|model(l?ed)?|[rt]?calc(ulated)?|[rt]?sim(ulat[a-z]+)?|theor[a-z]+|generated"
        r"|resid(uals?)?|smooth(ed)?|deriv[a-z]*|拟合|フィット|計算値?"
    ),
    "mean": _words(r"^(mean|average|avg|median)(?!.*\d)"),
    "dark": _words(r"dark|background|bg|bkg|dunkel|暗[电電]流|背景|ダーク"),
    "reference": _words(
        r"ref(?!\.?[ _]*[(\[]?%)|referen[cz]e?|white|lamp|mirror|blank|bare|(?<!on[ _])substrate|[ri]_?0$"
        r"|baseline (100|0) ?%\w?|参[考比照]|リファレンス"
    ),
    "sample": _words(r"raw|scope|target|^(sample|signal)(?=[ _]*([(\[]|counts|$))"),
}


@lru_cache(4096)
def quantity_in(words: str) -> str | None:
    if formula := next((name for name, x in _FORMULAS.items() if re.search(x, words, re.IGNORECASE)), None):
        return formula
    words = _PERCENT_FIRST.sub(r" \1%", words)
    return next((name for name, pattern in _QUANTITIES.items() if pattern.search(words)), None)


@lru_cache(4096)
def role_of(head: str) -> str | None:
    """Return what a column holds, such as "error" or "dark", or None if it is a finished spectrum."""
    if COUNTER.fullmatch(head) or (SETTING.fullmatch(head) and not quantity_in(head)):
        return "setting"
    words = _QUANTITIES["ratio"].sub(
        "", _QUANTITIES["contrast"].sub("", DARK_SUBTRACTED.sub("", _ANY_FORMULA.sub("", head)))
    )
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", words)
    role = next((name for name, pattern in _ROLES.items() if pattern.search(words)), None)
    finished = role == "sample" and "raw" not in head.lower() and quantity_in(head) not in (None, "counts")
    return None if finished else role

"""uv's `exclude-newer`, which is a date, a time, a duration or false, as our `exclude-newer` and `cooldown`."""

from __future__ import annotations

import math
import re
from datetime import date, timedelta
from typing import NamedTuple

from packaging.utils import canonicalize_name

from updater.commands.init.draft import DraftSet

_DATE = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ISO_DURATION = re.compile(r"p((?:[0-9]+[wd])*)(?:t((?:[0-9]+[hms])+))?")
_AMOUNT = re.compile(r"([0-9]+) *([a-z]+)[ ,]*")
_SECONDS = {
    **dict.fromkeys(["w", "wk", "wks", "week", "weeks"], 7 * 24 * 3600),
    **dict.fromkeys(["d", "day", "days"], 24 * 3600),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
}
_NO_TIME = "0h"


class _Cutoff(NamedTuple):
    key: str
    value: str


def set_cutoff(draft_set: DraftSet, value: object) -> None:
    """Replace the set's own cutoff. Raises ValueError if the value is none that uv takes."""
    cutoff = _convert(value)
    draft_set.settings.pop("cooldown", None)
    draft_set.settings.pop("exclude-newer", None)
    draft_set.settings[cutoff.key] = cutoff.value


def set_package_cutoff(draft_set: DraftSet, package: str, value: object) -> None:
    """Give a package a cutoff in place of the set's. Raises ValueError likewise."""
    name = canonicalize_name(package)
    cutoff = _convert(value)
    if cutoff.value == _NO_TIME:
        draft_set.add_names("cooldown-exempt", [name])
    else:
        draft_set.settings.setdefault("exclude-newer-package", {})[name] = cutoff.value


def _convert(value: object) -> _Cutoff:
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    if _DATE.fullmatch(text):
        # uv includes that day.
        return _Cutoff("exclude-newer", f"{date.fromisoformat(text) + timedelta(days=1)}T00:00:00Z")
    if _DATE.match(text):
        return _Cutoff("exclude-newer", text)
    hours = 0 if text.lower() == "false" else math.ceil(_seconds(text) / 3600)
    return _Cutoff("cooldown", f"{hours // 24}d" if hours and hours % 24 == 0 else f"{hours}h")


def _seconds(duration: str) -> int:
    """Of "1 week", "1d 12h" or "P1DT12H"."""
    text = duration.lower().removesuffix("ago")
    iso = _ISO_DURATION.fullmatch(text)
    if iso:
        text = "".join(iso.groups(""))
    amounts = _AMOUNT.findall(text)
    if not amounts or _AMOUNT.sub("", text) or any(unit not in _SECONDS for _, unit in amounts):
        raise ValueError(f"{duration!r} is no date, time or duration")
    return sum(int(number) * _SECONDS[unit] for number, unit in amounts)

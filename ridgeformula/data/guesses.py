"""Text that should not become a factor: misread numbers, dates and identifiers."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.data.columns import Kind, Labels
from ridgeformula.errors import RidgeError, brief, listing, warn

_SIGN = r"[-+\u2212\u2013]?"
_MONEY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF)?"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019\s]*\d)?[.,]?(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"['(<>~]?{_SIGN}{_MONEY}\s?{_SIGN}{_DIGITS}\s?(?:%|{_MONEY})[-)]?")
# A number with a unit, or a decimal number with anything short around it.
_MEASURE = re.compile(
    rf"{_SIGN}{_DIGITS}\s?[^\W\d][\w/°]{{0,7}}|{_SIGN}{_DIGITS}\s?°\w?"
    r"|\D{0,8}\d[\d.,]*[.,]\d+\D{0,10}"
)
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DATE = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?(?:
        \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?
      | \d{{4}}[-/](?:0[1-9]|1[0-2]) | (?:0[1-9]|1[0-2])/\d{{4}}
      | \d\d?(?:st|nd|rd|th|\.)?[-\s]?{_MONTH}(?:[-\s,]*\d{{2,4}})?
      | {_MONTH}[-\s]\d{{1,4}}(?:st|nd|rd|th)?(?:,?\s\d{{4}})?
      | (?:\d+\sdays?\s)?\d+:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m)?
    )(?:[T\s,]+\d\d?:\d\d.*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_MISSING_MARKS = {"?", "-", "--", ".", "n/a", "na", "nan", "null", "#n/a", "\u2013", "\u2014"}
_FEW = 12  # levels such as '2 doors' or '10' are a plausible factor up to this many
_SAMPLE = 5000  # distinct values to look at


@dataclass(frozen=True)
class Census:
    """The values that occur in a column, with how often and in which row each first does."""

    kind: Kind
    counts: dict[Any, int]
    first_rows: dict[Any, Any]

    @classmethod
    def of(cls, labels: Labels, index: pd.Index) -> Census:
        known = labels.codes >= 0
        codes, rows = labels.codes[known], np.flatnonzero(known)
        counts = np.bincount(codes, minlength=len(labels.values))
        first = np.zeros(len(counts), int)
        first[codes[::-1]] = rows[::-1]
        seen = np.flatnonzero(counts)[: _SAMPLE + 1]
        values = labels.values[seen].tolist()
        return cls(
            labels.kind,
            dict(zip(values, counts[seen].tolist(), strict=True)),
            dict(zip(values, index[first[seen]].tolist(), strict=True)),
        )

    def __add__(self, other: Census) -> Census:
        added = {value: self.counts.get(value, 0) + count for value, count in other.counts.items()}
        counts = dict(islice((self.counts | added).items(), _SAMPLE + 1))
        return Census(self.kind, counts, other.first_rows | self.first_rows)

    def example(self, value: Any) -> str:
        return f"row {brief(self.first_rows[value])} holds {brief(value)}"

    def matching(self, pattern: re.Pattern[str]) -> list[Any]:
        """The values that match, if they are most of the values or most of the rows."""
        found = [v for v in self.counts if len(str(v)) < 50 and pattern.fullmatch(str(v).strip())]
        rows = sum(self.counts[value] for value in found)
        most = 2 * len(found) > len(self.counts) or 2 * rows > sum(self.counts.values())
        return found if most else []


def check_factor(name: str, census: Census) -> None:
    """Refuse a column that the user did not declare a factor, and that does not look like one."""
    if (
        census.kind == "category"
        and len(census.counts) > _FEW
        and isinstance(next(iter(census.counts)), str)
    ):
        census = replace(census, kind="text")  # files are read as categories just to save memory
    check_not_misread(name, census)
    alone = [value for value, count in census.counts.items() if count == 1]
    if census.kind == "text" and 2 * len(alone) > sum(census.counts.values()):
        raise RidgeError(
            f"Column {name!r} is text in which most rows have their own value; "
            f"{census.example(alone[0])}. Leave it out with `- {_written(name)}` or make it the "
            f"index, or write C({_written(name)}) if the values are categories."
        )


def check_not_misread(name: str, census: Census) -> None:
    """Refuse dates, and text that is mostly numbers."""
    declare = f"write C({_written(name)}) if the values are categories"
    dates = list(census.counts) if census.kind == "date" else []
    if dates or (census.kind == "text" and (dates := census.matching(_DATE))):
        raise RidgeError(
            f"Column {name!r} holds dates or durations; {census.example(dates[0])}. Convert it to "
            f"a number, such as the days since a start, or {declare}."
        )
    if census.kind != "text":
        return
    numbers = census.matching(_NUMBER)
    if not numbers and len(census.counts) > _FEW:
        numbers = census.matching(_MEASURE)
    if numbers:
        offender, remedy = _diagnose(name, census, numbers)
        count, total = sum(census.counts[value] for value in numbers), sum(census.counts.values())
        share = "most of its" if len(census.counts) > _SAMPLE else f"{count:,} of its {total:,}"
        raise RidgeError(
            f"Column {name!r} is text, but {share} values are numbers; "
            f"{census.example(offender)}. {remedy}, or {declare}."
        )


def _diagnose(name: str, census: Census, numbers: list[Any]) -> tuple[Any, str]:
    """The value that kept a column from being read as numbers, and what to do about it."""
    numeric = set(numbers)
    for value in census.counts:
        if value not in numeric:
            if str(value).strip() == name.strip():
                return value, "Drop the rows that repeat the header and use pd.to_numeric"
            return value, f"Read it with na_values={brief(value)} or drop that row"
    for value in numbers:
        if re.search(r"[^-+\d.,eE'\u2019\s]", str(value)):
            return value, "Strip the symbols and convert it with pd.to_numeric"
        if re.search(r"[,'\u2019]|\d\s\d|\..*\.", str(value)):
            return value, "Read it with decimal=',' or thousands=, whichever the file means"
    return numbers[0], (
        "Convert it with pd.to_numeric, which names any value that is in the way (a dropped row "
        "may hold one), or see decimal=, thousands= and na_values="
    )


def not_numbers(name: str, labels: Labels, index: pd.Index, role: str) -> RidgeError:
    """The error for text where only numbers will do. A misread column raises its own."""
    census = Census.of(labels, index)
    check_not_misread(name, census)
    return RidgeError(
        f"{role} must be numbers, but {name!r} is not: "
        f"{census.example(next(iter(census.counts)))}. "
        "Convert it to numbers, or read such values as missing with na_values=."
    )


def warn_of_odd_levels(name: str, levels: list[Any]) -> None:
    """Point out levels that differ only in case or spaces, or that look like missing values."""
    alike = defaultdict(list)
    for level in levels:
        alike[" ".join(str(level).split()).casefold()].append(level)
    twins = [listing(group) for group in alike.values() if len(group) > 1]
    if twins:
        warn(
            f"{name!r} has levels that differ only in letter case or spaces: "
            f"{'; '.join(twins[:5])}. "
            "They are fitted as separate levels. Merge them with .str.strip().str.lower()."
        )
    marks = [level for key, group in alike.items() if key in _MISSING_MARKS for level in group]
    if marks:
        warn(
            f"{name!r} has the level {listing(marks)}, which is fitted like any other. "
            "If it marks a missing value, read the file with na_values=."
        )


def _written(name: str) -> str:
    return name if name.replace(".", "_").isidentifier() or "(" in name else f"`{name}`"

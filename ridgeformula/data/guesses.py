"""Every guess that a table was misread. ``check_data=False`` turns them off.

Ridge fits any matrix, so numbers read as text, or a row of totals, would give a wrong answer in
silence. A guess can be wrong too: the first remedy in a message must lose no data if it is.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.core.arrays import Floats, chunks
from ridgeformula.data.columns import MAX_LEVELS, Kind, Labels
from ridgeformula.errors import MisreadDataWarning, RidgeError, brief, listing, suggestion, warn

_SIGN = r"[-+\u2212\u2013]?"
_MONEY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF)?"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019\s]*\d)?[.,]?(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(
    rf"'?{_SIGN}{_MONEY}\s?{_SIGN}{_DIGITS}\s?(?:%|{_MONEY})-?"
    rf"|{_MONEY}\({_MONEY}{_DIGITS}\s?(?:%|{_MONEY})\)"  # an accountant's negative
)
_BOUND = re.compile(rf"(?:[<>]=?|[~≤≥])\s?(?:{_NUMBER.pattern})|(?:{_NUMBER.pattern})\+")
# A number with a unit, or a decimal number with a few symbols or a word around it.
_MEASURE = re.compile(
    rf"{_SIGN}{_DIGITS}\s?[^\W\d][^\W\d]{{0,7}}[23]?(?:/\w{{1,4}})?|{_SIGN}{_DIGITS}\s?°\w?"
    r"|(?![(\[].*,.*[)\]]$)\D{0,8}\d[\d.,]*[.,]\d+\D{0,10}"
)
_CODE = re.compile(r"0\d+")  # such as a postal code, whose zero a number would not have
_RATIO = re.compile(r"\d+:\d\d")  # 50:50, or a time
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
_MISSING_MARKS = {
    "?", "??", "-", "--", "---", ".", "..", "...", "\u2013", "\u2014", "n/a", "n.a.", "na", "nan",
    "null", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?",
}  # fmt: skip
# Among numbers or dates these stand for no value too. Among words they are ordinary levels.
_NO_VALUE = _MISSING_MARKS | {"missing", "*", "nd", "n.d.", "n.a", "nat", "inf", "-inf"}
_FEW = 12  # levels such as '2 doors' or '3+' are a plausible factor up to this many
_TO_DAYS = "Convert it to days, as in (t - t.min()).dt.days"
_OFF = "If the table is right as it is, pass check_data=False."


@dataclass(frozen=True)
class Census:
    """The values that occur in a column, with how often and in which row each first does.

    It stops at one value more than a factor may have.
    """

    kind: Kind
    counts: dict[Any, int]
    first_rows: dict[Any, Any]
    # Text that occurs only in rows that were left out, and whether a new value came after it.
    dropped: dict[Any, bool]

    @classmethod
    def of(cls, labels: Labels, index: pd.Index) -> Census:
        known = labels.codes >= 0
        codes, rows = labels.codes[known], np.flatnonzero(known)
        counts = np.bincount(codes, minlength=len(labels.values))
        first = np.zeros(len(counts), int)
        first[codes[::-1]] = rows[::-1]
        seen = np.flatnonzero(counts)[: MAX_LEVELS + 1]
        values = labels.values[seen].tolist()
        unseen = np.flatnonzero(counts == 0)[:100] if labels.kind == "text" else seen[:0]
        inner = (unseen > 0) & (unseen < seen.max(initial=0))
        return cls(
            labels.kind,
            dict(zip(values, counts[seen].tolist(), strict=True)),
            dict(zip(values, index[first[seen]].tolist(), strict=True)),
            dict(zip(labels.values[unseen].tolist(), inner.tolist(), strict=True)),
        )

    def __add__(self, other: Census) -> Census:
        added = {value: self.counts.get(value, 0) + count for value, count in other.counts.items()}
        counts = dict(islice((self.counts | added).items(), MAX_LEVELS + 1))
        dropped = {v: at for v, at in (self.dropped | other.dropped).items() if v not in counts}
        return Census(self.kind, counts, other.first_rows | self.first_rows, dropped)

    @property
    def mostly_unique(self) -> bool:
        """Whether most rows have a value of their own."""
        return 2 * sum(count == 1 for count in self.counts.values()) > sum(self.counts.values())

    def example(self, value: Any) -> str:
        if value not in self.first_rows:
            return f"a row that is left out holds {brief(value)}"
        return f"row {brief(self.first_rows[value])} holds {brief(value)}"

    def matching(self, pattern: re.Pattern[str]) -> list[Any]:
        """The values that match, if they are most of the values or most of the rows."""
        found = [v for v in self.counts if len(str(v)) < 50 and pattern.fullmatch(str(v).strip())]
        rows = sum(self.counts[value] for value in found)
        most = 2 * len(found) > len(self.counts) or 2 * rows > sum(self.counts.values())
        return found if most else []


def refuse(faults: Iterable[str | None]) -> None:
    """Raise one error that names every column at fault."""
    found = [fault for fault in dict.fromkeys(faults) if fault]
    if len(found) > 10:  # each starts with its column's name
        names = [re.findall(r"'.*?'|\".*?\"", fault)[0] for fault in found[10:]]
        found[10:] = [f"These columns have such faults too: {', '.join(names)}."]
    if found:
        raise RidgeError("\n".join([*found, _OFF]) if found[1:] else f"{found[0]} {_OFF}")


# Text that should not become a factor


def unlikely_factor(name: str, census: Census, in_formula: bool) -> str | None:
    """What is wrong with a column that the user did not declare a factor, if anything is."""
    written, declare = _written(name), _declaring(name, in_formula)
    if census.kind == "date":
        first = census.example(next(iter(census.counts)))
        use = f"Add `+ {written}` to use it as a number of days" if in_formula else _TO_DAYS
        return f"Column {name!r} holds dates or durations; {first}. {use}, or {declare}."
    if census.kind == "category" and len(census.counts) > _FEW and census.mostly_unique:
        # A file can be read as categories just to save memory. Fractions are then no codes.
        fractions = census.matching(re.compile(rf"{_SIGN}\d*[.,]\d+"))
        if fractions and isinstance(fractions[0], str):
            return misread(name, replace(census, kind="text"))
    if census.kind != "text":
        return None
    if fault := misread(name, census, declare, in_formula):
        return fault
    if not census.mostly_unique:
        return None
    alone = next(value for value, count in census.counts.items() if count == 1)
    drop = f"Leave it out with `- {written}`" if in_formula else "Leave it out"
    return (
        f"Column {name!r} is text in which most rows have their own value; "
        f"{census.example(alone)}. {drop} or make it the index, or {declare}."
    )


def _written(name: str) -> str:
    is_call = re.fullmatch(r"[\w.]+\(.*\)", name)
    return name if name.replace(".", "_").isidentifier() or is_call else f"`{name}`"


def _declaring(name: str, in_formula: bool) -> str:
    how = f"write C({_written(name)})" if in_formula else "convert it with .astype('category')"
    return f"{how} if the values are categories"


def misread_input(name: str, census: Census) -> str | None:
    """What is wrong with text that an expression computes with."""
    return misread(name, census, _declaring(name, True))


def misread(name: str, census: Census, declare: str = "", in_formula: bool = True) -> str | None:
    """What is wrong with text that holds dates or numbers. `declare` makes it a factor instead."""
    many = len(census.counts) > _FEW or census.mostly_unique
    otherwise = f", or {declare}." if declare else "."
    blanks = [value for value in census.counts if _plain(value) in _NO_VALUE]
    headers = [value for value in census.counts if str(value).strip() == name.strip()]
    rest = dict(census.counts)
    for value in blanks + headers:
        rest.pop(value, None)
    values = replace(census, counts=rest)
    dates = values.matching(_DATE)
    if dates and (many or (len(dates) == len(rest) and not values.matching(_RATIO))):
        use = "and name it in the formula, which counts it in days"
        return (
            f"Column {name!r} holds dates or durations as text; {census.example(dates[0])}. "
            "Convert it with pd.to_datetime and its format=, or with pd.to_timedelta, "
            f"{use if in_formula else 'and then to days'}{otherwise}"
        )
    numbers = values.matching(_NUMBER) or (_measures(values) if len(rest) > _FEW else [])
    numeric = set(numbers)
    others = [value for value in rest if value not in numeric]
    # Few numbers beside a label, as in 0, 1, 2, 3+, are levels. So are codes such as 02139.
    codes = any(_CODE.fullmatch(str(value)) for value in numbers)
    if not numbers or (others and not many) or (codes and all(str(v).isdigit() for v in numbers)):
        return None
    hidden = [value for value in census.dropped if not _NUMBER.fullmatch(str(value).strip())]
    blanks += [value for value in hidden if _plain(value) in _NO_VALUE]
    headers += [value for value in hidden if str(value).strip() == name.strip()]
    hidden = [value for value in hidden if value not in blanks + headers]
    # A label is a level even if its rows are left out. At the table's end it may be a footnote.
    if not many and any(census.dropped[v] or _BOUND.fullmatch(str(v)) for v in hidden):
        return None
    offender, remedy = _remedy(numbers, blanks, headers, others or hidden)
    if declare and len([v for v in others if not _BOUND.fullmatch(str(v).strip())]) > _FEW:
        remedy, otherwise = declare[0].upper() + declare[1:], ", or else correct those values."
    count, total = sum(census.counts[value] for value in numbers), sum(census.counts.values())
    share = "most of its" if len(census.counts) > MAX_LEVELS else f"{count:,} of its {total:,}"
    return (
        f"Column {name!r} is text, but {share} values are numbers; "
        f"{census.example(offender)}. {remedy}{otherwise}"
    )


def _measures(census: Census) -> list[Any]:
    """Numbers with units. Whole numbers with various letters, as in 1A and 2B, are labels."""
    found = census.matching(_MEASURE)
    texts = [str(value).strip() for value in found]
    units = Counter(re.sub(r"[-+\d.,\s]", "", text) for text in texts)
    if len(units) <= 1 or set(units) <= {"k", "K", "M", "B", "bn", "m"}:
        return found
    is_measure = [re.search(r"\d[.,]\d|\d\s", text) for text in texts]
    return found if len(units) <= 4 and any(is_measure) else []


def _remedy(
    numbers: list[Any], blanks: list[Any], headers: list[Any], others: list[Any]
) -> tuple[Any, str]:
    """The value that kept a column from being read as numbers, and what to do about it."""
    if headers:
        return headers[0], "Drop the rows that repeat the header and use pd.to_numeric"
    if others:
        return others[0], (
            "Replace such values by the numbers that they stand for and use pd.to_numeric, or "
            "read them as missing with na_values= if they stand for none"
        )
    if blanks:
        return blanks[0], f"Read it with na_values={blanks[0] if len(blanks) == 1 else blanks!r}"
    for value in numbers:
        if re.search(r"[^-+\d.,eE'\u2019\s]|\d-$", str(value)):
            return value, "Strip the symbols, keeping any sign, and convert it with pd.to_numeric"
    for value in numbers:
        if re.search(r"[,'\u2019]|\d\s\d|\..*\.", str(value)):
            return value, "Read it with decimal=',' or thousands=, whichever the file means"
    return numbers[0], ("Convert it with pd.to_numeric")


def not_numbers(name: str, labels: Labels, index: pd.Index, role: str) -> RidgeError:
    """The error for labels where only numbers will do, with the likeliest cause."""
    census = Census.of(labels, index)
    if census.kind == "text" and (fault := misread(name, census, in_formula=False)):
        return RidgeError(f"{role} must be numbers. {fault}")
    found = f": {census.example(next(iter(census.counts)))}" if census.counts else ""
    remedy = _TO_DAYS if census.kind == "date" else "Recode its values as numbers"
    return RidgeError(f"{role} must be numbers, but {name!r} is not{found}. {remedy}.")


# Levels that look alike, or like a missing value


def warn_of_stray_label(name: str, census: Census) -> None:
    """Point out a factor that would be numbers but for one cell, which may be a slip or a unit."""
    if census.kind != "text" or not (numbers := set(census.matching(_NUMBER))):
        return
    others = [value for value in census.counts if value not in numbers]
    if len(others) == 1 and census.counts[others[0]] == 1 and not _BOUND.fullmatch(str(others[0])):
        warn(
            f"{name!r} is fitted as a factor only because {census.example(others[0])}. If that "
            f"cell is a slip, correct it and use pd.to_numeric. {_OFF}",
            MisreadDataWarning,
        )


def warn_of_odd_levels(name: str, levels: list[Any]) -> None:
    alike = defaultdict(list)
    for level in levels:
        alike[_plain(level)].append(level)
    twins = [group for group in alike.values() if len(group) > 1]
    if twins:
        shown = "; ".join(", ".join(map(ascii, group[:8])) for group in twins[:5])
        spelt = {unicodedata.normalize("NFKC", str(v)).strip() for group in twins for v in group}
        merge = ".str.normalize('NFKC').str.strip()"
        if any(_invisible(text) or "  " in text for text in spelt):
            merge += r".str.replace('[\u00ad\u200b-\u200f\u2060\ufeff]| +(?= )', '', regex=True)"
        if len({_plain(v, fold=False) for group in twins for v in group}) > len(twins):
            merge += ".str.casefold()"
        warn(
            f"{name!r} has levels that differ only in letter case, spaces or Unicode form: "
            f"{shown}. They are fitted as separate levels. If that is right, as for the genotypes "
            f"AA and aa, check_data=False turns this warning off. If not, merge them with {merge}.",
            MisreadDataWarning,
        )
    marks = [level for key, group in alike.items() if key in _MISSING_MARKS for level in group]
    if marks and not {"+", "++"} & alike.keys():  # beside +, a - is a sign
        warn(
            f"{name!r} has the level {listing(marks)}, which is fitted like any other. If that is "
            "right, check_data=False turns this warning off. If it marks a missing value, read "
            "the file with na_values=.",
            MisreadDataWarning,
        )


def _invisible(text: str) -> list[str]:
    return [] if text.isascii() else [c for c in text if unicodedata.category(c) == "Cf"]


def _plain(value: Any, fold: bool = True) -> str:
    """A value as the eye reads it."""
    text = unicodedata.normalize("NFKC", str(value))
    for character in _invisible(text):
        text = text.replace(character, "")
    text = " ".join(text.split())
    return text.casefold() if fold else text


# A row of totals


@dataclass(frozen=True)
class Ending:
    """The last rows of some numeric columns, and their sums over all rows. Partitions add up."""

    names: list[str]
    label: Any  # of the last row
    tail: Floats  # (columns, up to 21 rows)
    sums: Floats  # (2, columns): of the values, and of how many are not 0
    count: int  # of the rows

    @classmethod
    def of(cls, numbers: Floats, names: Collection[str], label: Any, whole: bool) -> Ending | None:
        """`whole` says that no other partition follows or precedes, so that few sums are needed."""
        columns = _standing_out(numbers[:, -21:]) if whole else np.arange(len(numbers))
        if len(columns) < 2:
            return None
        sums = np.zeros((2, len(columns)))
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in chunks(numbers.shape[1], len(columns)):
                values = numbers[columns, rows]
                sums += values.sum(axis=1, where=values == values), (values != 0).sum(axis=1)
            if whole and (np.abs(sums[0] - 2 * numbers[columns, -1]) > 0.1 * np.abs(sums[0])).all():
                return None
        listed, tail = list(names), numbers[columns, -21:]
        return cls([listed[at] for at in columns], label, tail, sums, numbers.shape[1])

    def __add__(self, later: Ending) -> Ending:
        if self.names != later.names:
            return later
        tail = np.hstack([self.tail, later.tail])[:, -21:]
        with np.errstate(invalid="ignore", over="ignore"):
            sums = self.sums + later.sums
        return replace(later, tail=tail, sums=sums, count=self.count + later.count)

    def check(self) -> None:
        """Refuse a last row that is the sum of those above it, as spreadsheets have."""
        suspects = _standing_out(self.tail)
        if self.count < 6 or len(suspects) < 2:
            return
        last, above = self.tail[suspects, -1], self.tail[suspects, :-1]
        with np.errstate(invalid="ignore", over="ignore"):
            summed = np.abs(self.sums[0, suspects] - 2 * last) < 1e-3 * np.abs(last)
            # In a series that doubles, every row is nearly the sum of those before it.
            steps = [np.abs(above * 2**power / last[:, None] - 1) < 0.02 for power in (1, 2, 3)]
        summed &= ~np.all([step.any(axis=1) for step in steps], axis=0)
        summed &= self.sums[1, suspects] > 3  # a rare indicator is its own sum by chance
        if summed.sum() > max(1, len(suspects) // 2):
            names = listing(self.names[at] for at in suspects[summed])
            raise RidgeError(
                f"Row {brief(self.label)} is the total of the rows above it in {names}. "
                f"If it is a row of totals, drop it or read the file with skipfooter=1. {_OFF}"
            )


def _standing_out(tail: Floats) -> Any:
    """The first few columns whose last value is larger than those just above it."""
    recent = np.fmax.reduce(np.abs(tail[:, :-1]), axis=1, initial=0.0)
    return np.flatnonzero(np.abs(tail[:, -1]) > recent)[:10]


# A header that does not match its rows


def header_faults(
    used: Collection[str], responses: Iterable[str], formula: str | None
) -> list[str]:
    """The traces that pandas leaves in column names, unless the formula spells the name out."""
    unnamed = "Unnamed: " in "".join(used)
    causes = {
        name: "had no header in the file: it is saved row numbers, or empty. Read the file with "
        "index_col=0 or usecols="
        for name in (used if unnamed else ())
        if name.startswith("Unnamed: ")
    }
    for response in responses:
        if f"{response}.1" in used:
            causes[f"{response}.1"] = f"is how pandas renames a second {response!r}. Leave it out"
    return [
        f"Column {name!r} {cause}, or "
        + ("rename it if you mean it." if formula is None else f"add + `{name}` if you mean it.")
        for name, cause in causes.items()
        if name not in (formula or "")
    ]


def warn_of_shifted_columns(frame: Any) -> None:
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    if index is None or isinstance(index, pd.RangeIndex) or any(index.names) or not frame.size:
        return
    if (index.dtype.kind == "f" or not index.is_unique) and frame.iloc[:, -1].isna().all():
        warn(
            "The last column is empty and the index holds data, so the columns may be shifted by "
            f"one. If the file's rows end in a separator, read it with index_col=False. {_OFF}",
            MisreadDataWarning,
        )


def unknown_column(name: str, names: Collection[str], frame: Any = None) -> RidgeError:
    """The error for a name that is no column, with the likeliest cause."""
    found = f"There is no column {name!r}."
    shown = f"{found} The table's columns are {listing(names)}"
    for separator in (";", "\t", "|", ",", " "):
        if len(names) == 1 and name in map(str.strip, next(iter(names)).split(separator)):
            option = r"sep=r'\s+'" if separator == " " else f"sep={separator!r}"
            comma = ", and decimal=',' if its numbers have commas" * (separator == ";")
            return RidgeError(f"{shown}. Read the file with {option}{comma}.")
    unnamed = sum(other.startswith("Unnamed: ") for other in names)
    if len(names) == 1 or unnamed > 1 or name in _first_cells(frame):
        return RidgeError(
            f"{shown}. If the file has a title above its header, read it with skiprows= or "
            "header=; if it has another separator, with sep=."
        )
    if isinstance(frame, pd.DataFrame) and name in frame.index.names:
        return RidgeError(f"{found} It is the index: pass data.reset_index().")
    return RidgeError(f"{found} {suggestion(name, names, 'columns')}")


def _first_cells(frame: Any) -> Iterable[str]:
    if not isinstance(frame, pd.DataFrame):
        return ()
    return {str(cell).strip() for cell in frame.iloc[:10, :200].to_numpy().ravel()}

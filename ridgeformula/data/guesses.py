"""Guesses that a column of text was misread: it holds numbers, dates, or one level spelt twice.

Ridge fits any matrix, so numbers read as text would give a wrong answer in silence. Each guess is
made from the column's frequency table, so it is the same however the rows are partitioned.
A guess can be wrong too: the first remedy in a message must lose no data if it is.

`headers` and `totals` hold the guesses about the file as a whole. ``check_data=False`` turns all
of them off.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

import pandas as pd

from ridgeformula.data.columns import EXACT_INTEGERS, MAX_LEVELS, Labels, as_text
from ridgeformula.data.frequencies import Frequencies
from ridgeformula.errors import MisreadDataWarning, RidgeError, listing, warn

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
_IN_FULL = 10  # faults that one error spells out; more would scroll off the screen
_TO_DAYS = "Convert it to days, as in (t - t.min()).dt.days"
IF_RIGHT = "If the table is right as it is, pass check_data=False."


def refuse(faults: Iterable[str | None]) -> None:
    """Raise one error that names every column at fault."""
    found = [fault for fault in dict.fromkeys(faults) if fault]
    if len(found) > _IN_FULL:  # each starts with its column's name
        names = [re.findall(r"'.*?'|\".*?\"", fault)[0] for fault in found[_IN_FULL:]]
        found[_IN_FULL:] = [f"These columns have such faults too: {', '.join(names)}."]
    if found:
        raise RidgeError("\n".join([*found, IF_RIGHT]) if found[1:] else f"{found[0]} {IF_RIGHT}")


# Text that should not become a factor


def unlikely_factor(name: str, seen: Frequencies, in_formula: bool) -> str | None:
    """What is wrong with a column that the user did not declare a factor, if anything is."""
    written, declare = _written(name), _declaring(name, in_formula)
    if seen.kind == "date":
        first = seen.example(next(iter(seen.counts)))
        use = f"Add `+ {written}` to use it as a number of days" if in_formula else _TO_DAYS
        return f"Column {name!r} holds dates or durations; {first}. {use}, or {declare}."
    if seen.kind == "category" and len(seen.counts) > _FEW and seen.mostly_unique:
        # A file can be read as categories just to save memory. Fractions are then no codes.
        fractions = seen.matching(re.compile(rf"{_SIGN}\d*[.,]\d+"))
        if fractions and isinstance(fractions[0], str):
            return misread(name, replace(seen, kind="text"))
    if seen.kind != "text":
        return None
    if fault := misread(name, seen, declare, in_formula):
        return fault
    if not seen.mostly_unique:
        return None
    alone = next(value for value, count in seen.counts.items() if count == 1)
    drop = f"Leave it out with `- {written}`" if in_formula else "Leave it out"
    return (
        f"Column {name!r} is text in which most rows have their own value; "
        f"{seen.example(alone)}. {drop} or make it the index, or {declare}."
    )


def _written(name: str) -> str:
    """A column or a call as a formula writes it."""
    is_call = re.fullmatch(r"[\w.]+\(.*\)", name)
    return name if name.replace(".", "_").isidentifier() or is_call else f"`{name}`"


def _declaring(name: str, in_formula: bool) -> str:
    how = f"write C({_written(name)})" if in_formula else "convert it with .astype('category')"
    return f"{how} if the values are categories"


def misread_input(name: str, seen: Frequencies) -> str | None:
    """What is wrong with text that an expression computes with."""
    return misread(name, seen, _declaring(name, True))


def misread(name: str, seen: Frequencies, declare: str = "", in_formula: bool = True) -> str | None:
    """What is wrong with text that holds dates or numbers. `declare` makes it a factor instead.

    A column with many values is refused if most are dates or numbers. One with few may well be a
    factor, so it is refused only if all are, marks for no value aside.
    """
    many = len(seen.counts) > _FEW or seen.mostly_unique
    otherwise = f", or {declare}." if declare else "."
    # Marks for no value, and repeats of the header, say nothing about what the column holds.
    left_out = [value for value in seen.dropped if not _NUMBER.fullmatch(str(value).strip())]
    values = [*seen.counts, *left_out]
    blanks = [value for value in values if _plain(value) in _NO_VALUE]
    headers = [value for value in values if str(value).strip() == name.strip()]
    ignored = {*blanks, *headers}
    rest = {value: count for value, count in seen.counts.items() if value not in ignored}
    telling = replace(seen, counts=rest)
    dates = telling.matching(_DATE)
    if dates and (many or (len(dates) == len(rest) and not telling.matching(_RATIO))):
        use = "and name it in the formula, which counts it in days"
        return (
            f"Column {name!r} holds dates or durations as text; {seen.example(dates[0])}. "
            "Convert it with pd.to_datetime and its format=, or with pd.to_timedelta, "
            f"{use if in_formula else 'and then to days'}{otherwise}"
        )
    numbers = telling.matching(_NUMBER) or (_measures(telling) if len(rest) > _FEW else [])
    numeric = set(numbers)
    others = [value for value in rest if value not in numeric]
    # Few numbers beside a label, as in 0, 1, 2, 3+, are levels. So are codes such as 02139.
    codes = any(_CODE.fullmatch(str(value)) for value in numbers)
    if not numbers or (others and not many) or (codes and all(str(v).isdigit() for v in numbers)):
        return None
    hidden = [value for value in left_out if value not in ignored]
    # A label is a level even if its rows are left out. At the table's end it may be a footnote.
    if not many and any(seen.dropped[v] or _BOUND.fullmatch(str(v)) for v in hidden):
        return None
    offender, remedy = _remedy(numbers, blanks, headers, others or hidden)
    if declare and len([v for v in others if not _BOUND.fullmatch(str(v).strip())]) > _FEW:
        remedy, otherwise = declare[0].upper() + declare[1:], ", or else correct those values."
    count, total = sum(seen.counts[value] for value in numbers), sum(seen.counts.values())
    share = "most of its" if len(seen.counts) > MAX_LEVELS else f"{count:,} of its {total:,}"
    return (
        f"Column {name!r} is text, but {share} values are numbers; "
        f"{seen.example(offender)}. {remedy}{otherwise}"
    )


def _measures(seen: Frequencies) -> list[Any]:
    """Numbers with units. Whole numbers with various letters, as in 1A and 2B, are labels."""
    found = seen.matching(_MEASURE)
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
    return numbers[0], "Convert it with pd.to_numeric"


def not_numbers(name: str, labels: Labels, index: pd.Index, role: str) -> RidgeError:
    """The error for labels where only numbers will do, with the likeliest cause."""
    seen = Frequencies.of(labels, index)
    if seen.kind == "text" and (fault := misread(name, seen, in_formula=False)):
        return RidgeError(f"{role} must be numbers. {fault}")
    found = f": {seen.example(next(iter(seen.counts)))}" if seen.counts else ""
    remedy = _TO_DAYS if seen.kind == "date" else "Recode its values as numbers"
    return RidgeError(f"{role} must be numbers, but {name!r} is not{found}. {remedy}.")


# Levels that look alike, or like a missing value


def warn_of_stray_label(name: str, seen: Frequencies) -> None:
    """Point out a factor that would be numbers but for one cell, which may be a slip or a unit."""
    if seen.kind != "text" or not (numbers := set(seen.matching(_NUMBER))):
        return
    others = [value for value in seen.counts if value not in numbers]
    if len(others) == 1 and seen.counts[others[0]] == 1 and not _BOUND.fullmatch(str(others[0])):
        warn(
            f"{name!r} is fitted as a factor only because {seen.example(others[0])}. If that "
            f"cell is a slip, correct it and use pd.to_numeric. {IF_RIGHT}",
            MisreadDataWarning,
        )


def warn_of_odd_levels(name: str, levels: list[Any]) -> None:
    """Point out levels that look alike, and those that look like a mark for a missing value."""
    alike = defaultdict(list)
    for level in levels:
        alike[_plain(level)].append(level)
    twins = [group for group in alike.values() if len(group) > 1]
    if twins:
        shown = "; ".join(", ".join(map(ascii, group[:8])) for group in twins[:5])
        spelt = {unicodedata.normalize("NFKC", str(v)).strip() for group in twins for v in group}
        merge = ".str.normalize('NFKC').str.strip()"
        if any(_visible(text) != text or "  " in text for text in spelt):
            merge += r".str.replace('[\u00ad\u200b-\u200f\u2060\ufeff]| +(?= )', '', regex=True)"
        if len({_plain(v, fold=False) for group in twins for v in group}) > len(twins):
            merge += ".str.casefold()"
        warn(
            f"{name!r} has levels that differ only in letter case, spaces or Unicode form: "
            f"{shown}. They are fitted as separate levels. If that is right, as for the genotypes "
            f"AA and aa, check_data=False turns this warning off. If not, merge them with {merge}.",
            MisreadDataWarning,
        )
    if rounded := list(filter(_is_rounded, levels)):
        warn(
            f"{name!r} has labels such as {rounded[0]!r}, too long for floats to tell apart, so "
            f"some may have merged. Read the column with dtype='Int64' or as text. {IF_RIGHT}",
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


def known_twin(new: list[Any], levels: list[Any]) -> tuple[Any, Any] | None:
    """A new label that is a known level in another type or spelling, and that level."""
    known = {_meaning(level): level for level in levels}
    spelling_counts = len(known) < len(levels)  # as in a fit that has both AA and aa
    for value in new:
        twin = known.get(_meaning(value))
        if _is_rounded(value):
            twin = next((v for v in levels if isinstance(v, int) and float(v) == value), twin)
        if twin is not None and not (spelling_counts and type(twin) is type(value)):
            return value, twin
    return None


@lru_cache(2 * MAX_LEVELS, typed=True)  # each piece of the new rows asks about every level
def _meaning(value: Any) -> str | Decimal:
    """What 9, 9.0, "9" and "009 " have in common."""
    text = _plain(as_text(value))
    return Decimal(text) if re.fullmatch(r"[-+]?\d+(?:\.\d*)?", text) else text


def _is_rounded(value: Any) -> bool:
    return isinstance(value, float) and EXACT_INTEGERS <= abs(value) < float("inf")


def _visible(text: str) -> str:
    """Without format characters, such as a zero-width space."""
    return text if text.isascii() else "".join(c for c in text if unicodedata.category(c) != "Cf")


def _plain(value: Any, fold: bool = True) -> str:
    """A value as the eye reads it."""
    text = " ".join(_visible(unicodedata.normalize("NFKC", str(value))).split())
    return text.casefold() if fold else text

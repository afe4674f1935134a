"""Tables that fit a page of LaTeX's `article` class, with no package to load.

Widths are in em, and are upper bounds for Computer Modern.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from math import ceil
from unicodedata import category, normalize

from ridgeformula.report.glyphs import glyph, spelt

Row = Sequence[str]

PAGE = 32.5  # the narrowest text width of the class: 360pt at 11pt
PLAIN_NUMBER = re.compile(r"-?(?:[\d.,]+(?:e[-+]\d+)?|inf)", re.ASCII)

_SIZES = {"": 1.0, r"\small": 0.94, r"\footnotesize": 0.86}  # and what each makes of a width
_GAP = 0.8  # between columns
_LINES = 36  # of one tabular, which cannot break across pages
_WIDTHS = (
    dict.fromkeys(".,:;![]|il", 0.28)
    | dict.fromkeys(" -fjI", 0.37)
    | dict.fromkeys("()rst_", 0.42)
    | dict.fromkeys("0123456789acegoz/*$^~{}\\", 0.5)
    | dict.fromkeys("bdhknpquvxy\"`'", 0.56)
    | dict.fromkeys("m%#", 0.84)
    | dict.fromkeys("MW", 1.03)
)


def printable(text: str) -> str:
    """Without line breaks or a terminal's control codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def escape(text: str) -> str:
    if PLAIN_NUMBER.fullmatch(text):
        return re.sub("^-", "$-$", text).replace("inf", r"$\infty$").replace("$$", "")
    return re.sub("-(?=-)", "-{}", spelt(printable(text)))


def paragraph(text: str) -> str:
    """Text whose long words, such as the names of interactions, can break."""

    def breakable(word: str) -> str:
        if word == "~":
            return r"$\sim$"
        if re.fullmatch("[A-Za-z]{1,20}'s,?", word):  # an apostrophe, and no quote
            return word
        pieces = re.findall(r".{1,19}[:_,(\[]|.{1,20}", word) if len(word) > 24 else [word]
        return r"\allowbreak{}".join(spelt(piece) for piece in pieces)

    return re.sub("-(?=-)", "-{}", " ".join(map(breakable, printable(text).split(" "))))


def width(text: str) -> float:
    return sum(map(_width_of, text)) + 0.41 * text.startswith("-")


def _width_of(character: str) -> float:
    if character.isascii():
        return _WIDTHS.get(character, 0.79)
    if glyph(character) is None:
        return 5.6  # of [U+1DDDD]
    letters = normalize("NFKD", character).encode("ascii", "ignore").decode()
    # A symbol is at most an em wide, but a currency is three capitals.
    return width(letters) or (2.2 if category(character) == "Sc" else 1.1)


def panels(needs: Sequence[float], spans: Sequence[int], room: float) -> list[range]:
    """Runs of columns, from 1, that each fit in `room`. A span of columns stays together."""
    found: list[range] = []
    start = stop = 0
    for span in spans or [1] * len(needs):
        if stop > start and sum(needs[start : stop + span]) > room:
            found, start = [*found, range(start + 1, stop + 1)], stop
        stop += span
    return [*found, range(start + 1, stop + 1)]


def facts(rows: Sequence[Row]) -> list[str]:
    """Two (label, value) pairs to a row, or one if they are too long for that."""
    sides = [[row[at : at + 2] for row in rows] for at in (0, 2)]
    need = sum(max(width(label) + width(value) for label, value in side) for side in sides)
    for size, factor in _SIZES.items():
        if (need + 4 * _GAP) * factor <= PAGE:
            cells = [
                [rf"{escape(a)}\hspace{{{_GAP}em}}\hfill {escape(b)}" for a, b in side]
                for side in sides
            ]
            body = list(map(_line, zip(*cells, strict=True)))
            return [_tabular(size, rf"l@{{\hspace{{{2 * _GAP}em}}}}l", body, False)]
    pairs = [row[at : at + 2] for at in (0, 2) for row in rows if row[at]]
    body = [_line([escape(label), rf"\raggedright {paragraph(value)}"]) for label, value in pairs]
    return [_tabular(r"\small", r"lp{0.6\linewidth}", body, False)]


def columns(
    rows: Sequence[Row], header: Row, groups: Sequence[tuple[str, int]], footer: int
) -> list[str]:
    """A tabular for each run of rows and columns that fits. The last `footer` rows stand apart."""
    label, *needs = (max(map(width, column)) + _GAP for column in zip(header, *rows, strict=True))
    start = 0
    for title, span in groups[1:]:
        start += span
        needs[start - 1] += max(width(title) + _GAP - sum(needs[start - span : start]), 0)
    fitting = [size for size, factor in _SIZES.items() if (label + sum(needs)) * factor <= PAGE]
    size = fitting[0] if fitting else r"\footnotesize"
    page, spans = PAGE / _SIZES[size], [span for _, span in groups[1:]]
    found = []
    # Names that have no room go above their numbers. Only a table of many fits is cut for them.
    for shown in panels(needs, spans, page - min(label, 3 if groups else 12)):
        room = page - sum(needs[at - 1] for at in shown)
        head = [*_group_lines(groups, shown), _line([escape(header[at]) for at in (0, *shown)])]
        bodies = _bodies([[row[at] for at in (0, *shown)] for row in rows], room, page, footer)
        found += [
            _tabular(size, "l" + "r" * len(shown), [*head, r"\hline", *body], label > room)
            for body in bodies
        ]
    return found


def _group_lines(groups: Sequence[tuple[str, int]], shown: range) -> list[str]:
    cells, start = [""], 1
    for title, span in groups[1:]:
        if start in shown:
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{\hrulefill\ {escape(title)} \hrulefill}}")
        start += span
    return [_line(cells)] if groups else []


def _bodies(rows: list[list[str]], room: float, page: float, footer: int) -> Iterator[list[str]]:
    """The rows' lines, a page at a time. A row without a label stays with the one above."""
    lines: list[str] = []
    height = 0
    for at, (label, *values) in enumerate(rows):
        too_long = width(label) + _GAP > room
        more = 1 + too_long * ceil(width(label) / (0.6 * page) - 0.6)
        if lines and label and height + more > _LINES and at <= len(rows) - footer:
            yield lines
            lines, height = [], 0
        if footer and lines and at == len(rows) - footer:
            lines.append(r"\hline")
        if too_long:  # it gets a line of its own, and is never cut
            box = rf"\parbox[t]{{\linewidth}}{{\raggedright\strut {paragraph(label)}\strut}}"
            lines.append(_line([rf"\rlap{{{box}}}"]))
        lines.append(_line(["" if too_long else escape(label), *map(escape, values)]))
        height += more
    yield lines


def _line(cells: Row) -> str:
    end = r" \tabularnewline" if cells[-1].startswith(r"\raggedright") else r" \\"
    return " & ".join(cells) + end


def _tabular(size: str, kinds: str, lines: list[str], full_width: bool) -> str:
    begin, end = rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", r"\end{tabular}"
    if full_width:
        begin = rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{kinds}@{{}}}}"
        end = r"\end{tabular*}"
    style = rf"{{{size}\setlength{{\tabcolsep}}{{{_GAP / 2}em}}%"
    return "\n".join([style, begin, r"\hline", *lines, r"\hline", end + "}"])

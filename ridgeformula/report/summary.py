"""Summaries that hold plain cells, and escape them for each format.

statsmodels' own classes escape nothing in HTML, quote nothing in CSV and miss several of LaTeX's
special characters, so these subclasses do their own writing.
"""

from __future__ import annotations

import csv
import html
import io
import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from statsmodels.iolib.summary import Summary as StatsmodelsSummary
from statsmodels.iolib.table import SimpleTable

WIDTH = 80

_LATEX = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after a row's \\ these would be its options
)
_PLAIN_NUMBER = re.compile(r"-?(?:[\d.,]+(?:e[-+]\d+)?|inf)")


def number(value: float, digits: int = 4) -> str:
    """A number in at most ten characters, with about `digits` significant ones."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value) if value == 0 else value:g}"
    exponent = math.floor(math.log10(abs(value)))
    if -4 < exponent < digits + 3:
        return f"{value:.{max(digits - 1 - exponent, 0)}f}"
    return f"{value:.{min(digits - 1, 2)}e}"


class Table(SimpleTable):  # type: ignore[misc]
    """Rows of text that start with a label. With no header, each is two (label, value) pairs."""

    def __init__(
        self,
        rows: Sequence[Sequence[str]],
        header: Sequence[str] = (),
        groups: Sequence[tuple[str, int]] = (),
    ) -> None:
        super().__init__(rows or [[""] * len(header)], list(header) or None)
        self.rows, self.header, self.groups = rows, header, groups

    @classmethod
    def of_facts(cls, left: Mapping[str, str], right: Mapping[str, str]) -> Table:
        sides = ([(f"{label}:", value) for label, value in side.items()] for side in (left, right))
        return cls([[*a, *b] for a, b in zip_longest(*sides, fillvalue=("", ""))])

    def as_text(self, **_: Any) -> str:
        rows = [[_printable(cell) for cell in row] for row in self.rows]
        return "\n".join(self._text_columns(rows) if self.header else _text_facts(rows))

    def _text_columns(self, rows: list[list[str]]) -> list[str]:
        header = [_printable(cell) for cell in self.header]
        needs = [1 + max(map(len, column)) for column in list(zip(header, *rows, strict=True))[1:]]
        longest = max(8, *(len(row[0]) for row in (header, *rows)))
        spare = max(WIDTH - longest - sum(needs), 0) // len(needs)
        widths = [need + min(spare, 6) for need in needs]
        room = max(WIDTH - sum(widths), 8)

        def lines(row: Sequence[str]) -> list[str]:
            values = "".join(cell.rjust(width) for cell, width in zip(row[1:], widths, strict=True))
            if len(row[0]) > room:  # a long name gets a line of its own, and is never cut
                return [*textwrap.wrap(row[0], WIDTH), " " * room + values]
            return [row[0].ljust(room) + values]

        spans, start = "", 0
        for title, count in self.groups[1:]:
            span = sum(widths[start : start + count]) - 2
            spans, start = spans + "  " + f" {_printable(title)} ".center(span, "-"), start + count
        top = [" " * room + spans] if spans else []
        return [*top, *lines(header), "-" * WIDTH, *(line for row in rows for line in lines(row))]

    def as_html(self, **_: Any) -> str:
        def cell(tag: str, text: str, align: str, span: int = 1) -> str:
            style = f"text-align:{align};padding:2px 10px"
            return f'<{tag} colspan="{span}" style="{style}">{html.escape(text)}</{tag}>'

        head = [[cell("th", title, "center", span) for title, span in self.groups]]
        head.append([cell("th", text, "right") for text in self.header])
        labels = (0,) if self.header else (0, 2)
        body = [
            [
                cell("th", text, "left") if at in labels else cell("td", text, "right")
                for at, text in enumerate(row)
            ]
            for row in self.rows
        ]
        thead, tbody = (
            "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows if row) for rows in (head, body)
        )
        return (
            f'<table class="simpletable">\n<thead>{thead}</thead>\n<tbody>{tbody}</tbody>\n</table>'
        )

    def as_latex_tabular(self, center: bool = True, **_: Any) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cells) + r" \\"

        spans = [rf"\multicolumn{{{span}}}{{c}}{{{_latex(title)}}}" for title, span in self.groups]
        head = [line(cells) for cells in (spans, list(map(_latex, self.header))) if cells]
        columns = "l" + "r" * (len(self.header) - 1) if self.header else "lrlr"
        body = [line(list(map(_latex, row))) for row in self.rows]
        lines = [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            *head,
            *[r"\hline"] * bool(head),
            *body,
        ]
        lines += [r"\hline", r"\end{tabular}"]
        return "\n".join([r"\begin{center}", *lines, r"\end{center}"] if center else lines)

    def as_csv(self, **_: Any) -> str:
        spans = [title for title, span in self.groups for _ in range(span)]
        return _csv([row for row in (spans, self.header, *self.rows) if row])


class Summary(StatsmodelsSummary):  # type: ignore[misc]
    """A title, tables and notes."""

    def __init__(self, title: str, tables: list[Table], notes: list[str]) -> None:
        super().__init__()
        self.title, self.tables, self.notes = title, tables, notes

    @property
    def _all_notes(self) -> list[str]:
        return self.notes + (self.extra_txt.splitlines() if self.extra_txt else [])

    def as_text(self) -> str:
        rule = "=" * WIDTH
        lines = [self.title.center(WIDTH).rstrip(), rule]
        for table in self.tables:
            lines += [table.as_text(), rule]
        for note in self._all_notes:
            lines += textwrap.wrap(_printable(note), WIDTH, subsequent_indent="  ")
        return "\n".join(lines)

    def as_html(self) -> str:
        notes = "<br>\n".join(map(html.escape, self._all_notes))
        parts = [
            f"<h4>{html.escape(self.title)}</h4>",
            "<br>\n".join(t.as_html() for t in self.tables),
        ]
        # The classes keep a notebook's MathJax from reading the text between two $ as mathematics.
        return "\n".join(
            ['<div class="tex2jax_ignore mathjax_ignore">', *parts, f"<p>{notes}</p></div>"]
        )

    def as_latex(self) -> str:
        title = rf"\begin{{center}}\textbf{{{_latex(self.title)}}}\end{{center}}"
        notes = [rf"\noindent {_latex(note)}\par" for note in self._all_notes]
        return "\n".join([title, *(table.as_latex_tabular() for table in self.tables), *notes])

    def as_csv(self) -> str:
        notes = _csv([[note] for note in self._all_notes])
        return "\n".join([_csv([[self.title]]), *(table.as_csv() for table in self.tables), notes])

    def __repr__(self) -> str:
        return self.as_text()


def _text_facts(rows: list[list[str]]) -> list[str]:
    half = (WIDTH - 4) // 2
    lines = []
    for row in rows:
        sides = [
            f"{label} {value.rjust(half - len(label) - 1)}" for label, value in (row[:2], row[2:])
        ]
        if max(map(len, sides)) > half:
            lines += [line for side in sides for line in textwrap.wrap(side, WIDTH)]
        else:
            lines.append("    ".join(sides).rstrip())
    return lines


def _printable(text: str) -> str:
    """Without line breaks or a terminal's control codes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _latex(text: str) -> str:
    return _printable(text).translate(_LATEX)


def _csv(rows: Sequence[Sequence[str]]) -> str:
    def as_text(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not _PLAIN_NUMBER.fullmatch(cell)
        return "'" * risky + _printable(cell)

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return buffer.getvalue()

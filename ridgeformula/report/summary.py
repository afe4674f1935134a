"""Summaries that hold plain cells, and escape them for each format.

statsmodels' own classes escape nothing in HTML, quote nothing in CSV and miss several of LaTeX's
special characters, so these subclasses do their own writing.
"""

from __future__ import annotations

import csv
import html
import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from statsmodels.iolib.summary import Summary as StatsmodelsSummary
from statsmodels.iolib.table import SimpleTable

from ridgeformula.report import latex
from ridgeformula.report.latex import PLAIN_NUMBER, printable

WIDTH = 80


def number(value: float, digits: int = 4) -> str:
    """A number with about `digits` significant digits. Up to four take at most ten characters."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value) if value == 0 else value:g}"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])  # once rounded
    if -4 < exponent < digits + 3:
        return f"{value:.{max(digits - 1 - exponent, 0)}f}"
    return f"{value:.{digits - 1 - (digits == 4)}e}"


class TextTable(SimpleTable):  # type: ignore[misc]
    """Rows of text that start with a label. With no header, each is two (label, value) pairs.

    `groups` are titles over spans of columns. A rule sets the last `footer` rows apart.
    """

    def __init__(
        self,
        rows: Sequence[Sequence[str]],
        header: Sequence[str] = (),
        groups: Sequence[tuple[str, int]] = (),
        *,
        footer: int = 0,
        csv_rows: Sequence[Sequence[str]] = (),
    ) -> None:
        super().__init__(rows or [[""] * len(header)], list(header) or None)
        self.rows, self.header, self.groups = rows, header, groups
        self.footer, self.csv_rows = footer, csv_rows

    @classmethod
    def of_facts(cls, left: Mapping[str, str], right: Mapping[str, str]) -> TextTable:
        sides = ([(f"{label}:", value) for label, value in side.items()] for side in (left, right))
        return cls([[*a, *b] for a, b in zip_longest(*sides, fillvalue=("", ""))])

    def as_text(self, **_: Any) -> str:
        rows = [[printable(cell) for cell in row] for row in self.rows]
        if not self.header:
            return "\n".join(_text_facts(rows))
        rows.insert(0, [printable(cell) for cell in self.header])
        if self.groups:
            return "\n".join(self._text_columns(rows))
        needs = [2 + max(map(len, column)) for column in zip(*rows, strict=True)]
        parts = (
            self._text_columns([[row[at] for at in (0, *shown)] for row in rows])
            for shown in latex.panels(needs[1:], (), WIDTH - min(needs[0], 20))
        )
        return f"\n{'=' * WIDTH}\n".join(map("\n".join, parts))

    def _text_columns(self, rows: list[list[str]]) -> list[str]:
        """The first row is the header."""
        gap = 1 if self.groups else 2
        needs = [gap + max(map(len, column)) for column in list(zip(*rows, strict=True))[1:]]
        longest = max(8, *(len(row[0]) for row in rows))
        spare = max(WIDTH - longest - sum(needs), 0) // len(needs)
        widths = [need + min(spare, 6) for need in needs]
        room = max(WIDTH - sum(widths), 8)

        def lines(row: Sequence[str]) -> list[str]:
            values = "".join(cell.rjust(width) for cell, width in zip(row[1:], widths, strict=True))
            if len(row[0]) > room:  # a long name gets a line of its own, and is never cut
                return [*textwrap.wrap(row[0], WIDTH), (" " * room + values).rstrip()]
            return [(row[0].ljust(room) + values).rstrip()]

        spans, start = "", 0
        for title, count in self.groups[1:]:
            span = sum(widths[start : start + count]) - 2
            spans, start = spans + "  " + f" {printable(title)} ".center(span, "-"), start + count
        found = [" " * room + spans] if spans else []
        for at, row in enumerate(rows):
            found += ["-" * WIDTH] * (at in (1, len(rows) - self.footer)) + lines(row)
        return found

    def as_html(self, **_: Any) -> str:
        def cell(tag: str, text: str, align: str, span: int = 1) -> str:
            style = f"text-align:{align};padding:2px 10px"
            return f'<{tag} colspan="{span}" style="{style}">{html.escape(text)}</{tag}>'

        head = [[cell("th", title, "center", span) for title, span in self.groups]]
        head.append(
            [cell("th", text, "right" if at else "left") for at, text in enumerate(self.header)]
        )
        labels = (0,) if self.header else (0, 2)
        body = [
            [
                cell("th", text, "left") if at in labels else cell("td", text, "right")
                for at, text in enumerate(row)
            ]
            for row in self.rows
        ]
        if self.footer:
            ruled = 'style="border-top:1px solid;'
            body[-self.footer] = [text.replace('style="', ruled, 1) for text in body[-self.footer]]
        thead, tbody = (
            "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows if row) for rows in (head, body)
        )
        return (
            f'<table class="simpletable">\n<thead>{thead}</thead>\n<tbody>{tbody}</tbody>\n</table>'
        )

    def as_latex_tabular(self, center: bool = True, **_: Any) -> str:
        if self.header:
            parts = latex.columns(self.rows, self.header, self.groups, self.footer)
        else:
            parts = latex.facts(self.rows)
        if not center:
            return "\n\n".join(rf"\noindent{part}" for part in parts)
        return "\n".join(f"\\begin{{center}}\n{part}\n\\end{{center}}" for part in parts)

    def as_csv(self, **_: Any) -> str:
        spans = [title for title, span in self.groups for _ in range(span)]
        return _csv([row for row in (spans, self.header, *(self.csv_rows or self.rows)) if row])


class Summary(StatsmodelsSummary):  # type: ignore[misc]
    """A title, tables and notes."""

    def __init__(self, title: str, tables: list[TextTable], notes: list[str]) -> None:
        super().__init__()
        self.title, self.tables, self.notes = title, tables, notes

    @property
    def _all_notes(self) -> list[str]:
        return self.notes + (self.extra_txt.splitlines() if self.extra_txt else [])

    def as_text(self) -> str:
        rule = "=" * WIDTH
        lines = [self.title.center(WIDTH).rstrip()] * bool(self.title) + [rule]
        for table in self.tables:
            lines += [table.as_text(), rule]
        for note in self._all_notes:
            lines += textwrap.wrap(printable(note), WIDTH, subsequent_indent="  ")
        return "\n".join(lines)

    def as_html(self) -> str:
        notes = "<br>\n".join(map(html.escape, self._all_notes))
        parts = [
            f"<h4>{html.escape(self.title)}</h4>" * bool(self.title),
            "<br>\n".join(t.as_html() for t in self.tables),
        ]
        # The classes keep a notebook's MathJax from reading the text between two $ as mathematics.
        return "\n".join(
            ['<div class="tex2jax_ignore mathjax_ignore">', *parts, f"<p>{notes}</p></div>"]
        )

    def as_latex(self) -> str:
        notes = [rf"{{\small\raggedright {latex.paragraph(n)}\par}}" for n in self._all_notes]
        tables = "\n".join(table.as_latex_tabular() for table in self.tables)
        # The title goes with the first table, so that no page ends between them.
        start = r"\begin{center}"
        title = rf"\textbf{{{latex.escape(self.title)}}}\\*[1ex]" * bool(self.title)
        return "\n".join([tables.replace(start, start + title, 1), *notes])

    def as_csv(self) -> str:
        title, notes = _csv([[self.title]]), _csv([[note] for note in self._all_notes])
        return "\n".join([title] * bool(self.title) + [t.as_csv() for t in self.tables] + [notes])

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


def _csv(rows: Sequence[Sequence[str]]) -> str:
    def as_text(cell: str) -> str:
        """A spreadsheet would run a cell that starts like a formula."""
        risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not PLAIN_NUMBER.fullmatch(cell)
        return "'" * risky + printable(cell)

    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(as_text, row) for row in rows)
    return buffer.getvalue()

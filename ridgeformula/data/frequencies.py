"""The frequency table of a column of labels. Those of partitions add up."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ridgeformula.data.columns import MAX_LEVELS, Kind, Labels
from ridgeformula.errors import brief


@dataclass(frozen=True)
class Frequencies:
    """The values that occur in a column, with how often and in which row each first does.

    It stops at one value more than a factor may have, so a column of identifiers stays cheap.
    """

    kind: Kind
    counts: dict[Any, int]
    first_rows: dict[Any, Any]
    # Text that occurs only in rows that were left out, and whether a new value came after it.
    dropped: dict[Any, bool]

    @classmethod
    def of(cls, labels: Labels, index: pd.Index) -> Frequencies:
        known = labels.codes >= 0
        codes, rows = labels.codes[known], np.flatnonzero(known)
        counts = np.bincount(codes, minlength=len(labels.values))
        first = np.zeros(len(counts), int)
        first[codes[::-1]] = rows[::-1]  # the last write wins, so go backwards
        seen = np.flatnonzero(counts)[: MAX_LEVELS + 1]
        values = labels.values[seen].tolist()
        # Text is coded in the order in which it comes, before any row is left out.
        unseen = np.flatnonzero(counts == 0)[:100] if labels.kind == "text" else seen[:0]
        inner = (unseen > 0) & (unseen < seen.max(initial=0))
        return cls(
            labels.kind,
            dict(zip(values, counts[seen].tolist(), strict=True)),
            dict(zip(values, index[first[seen]].tolist(), strict=True)),
            dict(zip(labels.values[unseen].tolist(), inner.tolist(), strict=True)),
        )

    def __add__(self, other: Frequencies) -> Frequencies:
        added = {value: self.counts.get(value, 0) + count for value, count in other.counts.items()}
        counts = dict(islice((self.counts | added).items(), MAX_LEVELS + 1))
        dropped = {v: at for v, at in (self.dropped | other.dropped).items() if v not in counts}
        return Frequencies(self.kind, counts, other.first_rows | self.first_rows, dropped)

    @property
    def mostly_unique(self) -> bool:
        """Whether most rows have a value of their own."""
        return 2 * sum(count == 1 for count in self.counts.values()) > sum(self.counts.values())

    def example(self, value: Any) -> str:
        """Where a value is, for a message."""
        if value not in self.first_rows:
            return f"a row that is left out holds {brief(value)}"
        return f"row {brief(self.first_rows[value])} holds {brief(value)}"

    def matching(self, pattern: re.Pattern[str]) -> list[Any]:
        """The values that match, if they are most of the values or most of the rows."""
        found = [v for v in self.counts if len(str(v)) < 50 and pattern.fullmatch(str(v).strip())]
        rows = sum(self.counts[value] for value in found)
        most = 2 * len(found) > len(self.counts) or 2 * rows > sum(self.counts.values())
        return found if most else []

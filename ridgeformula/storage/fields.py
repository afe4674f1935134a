"""The values in a file, each handed out only if it has the type, shape and range expected."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

from ridgeformula.core.arrays import Floats, Ints
from ridgeformula.storage.archive import Damage

T = TypeVar("T")
LARGEST = float(np.finfo(float).max)  # as a limit, it excludes only inf
POSITIVE = float(np.finfo(float).smallest_subnormal)  # as a lower limit, it excludes 0


class Field:
    """A value, and its place in the file."""

    def __init__(self, value: Any, place: str) -> None:
        self.value, self.place = value, place

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            raise Damage(f"{self.place} {fault}")

    def __getitem__(self, key: str) -> Field:
        self.require(isinstance(self.value, dict) and key in self.value, f"has no {key!r}")
        return Field(self.value[key], f"{self.place}.{key}")

    def optional(self, read: Callable[[Field], T]) -> T | None:
        return None if self.value is None else read(self)

    def items(self, count: int | None = None) -> list[Field]:
        self.require(isinstance(self.value, list | tuple), "is not a list")
        self.require(count in (None, len(self.value)), f"does not have {count} items")
        return [Field(item, f"{self.place}[{at}]") for at, item in enumerate(self.value)]

    def mapping(self, read: Callable[[Field], T]) -> dict[str, T]:
        """From pairs of a name and a value."""
        pairs = [item.items(2) for item in self.items()]
        found = {name.text(): read(value) for name, value in pairs}
        self.require(len(found) == len(pairs), "repeats a name")
        return found

    def text(self) -> str:
        self.require(isinstance(self.value, str), "is not text")
        return self.value

    def names(self) -> list[str]:
        names = [item.text() for item in self.items()]
        self.require(len(set(names)) == len(names), "repeats a name")
        return names

    def choice(self, choices: Collection[T]) -> T:
        known = any(type(self.value) is type(c) and self.value == c for c in choices)
        self.require(known, f"is not one of {choices}")
        return self.value

    def flag(self) -> bool:
        return self.choice((True, False))

    def integer(self, least: int = 0, most: float = np.inf) -> int:
        self.require(type(self.value) is int, "is not a whole number")
        self.require(least <= self.value <= most, "is out of range")
        return self.value

    def number(self, least: float = -LARGEST, most: float = LARGEST, nan: bool = False) -> float:
        self.require(type(self.value) in (int, float), "is not a number")
        inside = least <= self.value <= most
        self.require(inside or (nan and np.isnan(self.value)), "is out of range")
        return float(self.value)

    def floats(
        self, *shape: int | None, least: float = -LARGEST, most: float = LARGEST, nan: bool = False
    ) -> Floats:
        """None in the shape allows any length."""
        return self._array("f", shape, least, most, nan).astype(float, copy=False)

    def integers(self, *shape: int | None, least: int = 0, most: int) -> Ints:
        return self._array("iu", shape, least, most, False).astype(int, copy=False)

    def _array(
        self, kinds: str, shape: tuple[int | None, ...], least: float, most: float, nan: bool
    ) -> Any:
        array = self.value
        self.require(isinstance(array, np.ndarray), "is not an array")
        self.require(array.dtype.kind in kinds, "has the wrong type")
        fits = all(size in (None, found) for size, found in zip(shape, array.shape, strict=False))
        self.require(fits and array.ndim == len(shape), f"has the shape {array.shape}, not {shape}")
        values = array[~np.isnan(array)] if nan else array
        inside = not values.size or least <= values.min() <= values.max() <= most
        self.require(inside, "is out of range")
        return array

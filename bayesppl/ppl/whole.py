"""Compact statements whose density is not elementwise over classes and slots."""

from abc import ABC, abstractmethod
from typing import Any


class Whole(ABC):
    """Mixed into a `Statement` that takes one factor at a time.

    Its inputs and outputs have any shapes, its density gets one vector of all its coordinates and
    gives single numbers, and its one flaw, in an array of 1 × 1, stands for the whole factor.
    """

    @abstractmethod
    def size(self, factor: Any) -> int:
        """The number of free coordinates."""

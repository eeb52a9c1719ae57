"""The flag that cancels running kernels."""

import ctypes

import numpy as np


class CancelFlag:
    """A flag that any thread may set. Every search that was given it then raises `Cancelled` within milliseconds.

    Attributes:
        address: The address of its int64 word, which kernels poll.
    """

    def __init__(self) -> None:
        self._word = np.zeros(1, np.int64)
        self.address = self._word.ctypes.data

    def set(self) -> None:
        """Cancel the searches that poll this flag."""
        self._word[0] = 1

    def clear(self) -> None:
        """Reset the flag for another search."""
        self._word[0] = 0

    def is_set(self) -> bool:
        """Return whether the flag is set."""
        return bool(self._word[0])


def is_cancelled(flag_address: int) -> bool:
    """Return whether the `CancelFlag` at `flag_address` is set."""
    return ctypes.c_int64.from_address(flag_address).value != 0

"""Records: the NumPy structures that hold all of a kernel's memory.

Python writes `record["depth"]` and a kernel `record.depth`. A record is passed as a pointer.
"""

from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

type Record = Any

_CACHE_LINE = 64


def make_record_dtype(**fields: Any) -> np.dtype:
    """Return a record dtype. A field is a type or (type, shape); large fields are aligned to a cache line."""
    formats = [np.dtype(field) for field in fields.values()]
    offsets, size = [], 0
    for field in formats:
        size += -size % (_CACHE_LINE if field.itemsize >= _CACHE_LINE else 8)
        offsets.append(size)
        size += field.itemsize
    size += -size % (_CACHE_LINE if size >= _CACHE_LINE else 8)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


def allocate_record(record_type: np.dtype, **fields: Any) -> Record:
    """Return a zeroed, cache-aligned record with `fields` set. Untouched pages use no physical memory."""
    memory = np.zeros(record_type.itemsize + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    record = memory[start : start + record_type.itemsize].view(record_type)[0]
    for name, value in fields.items():
        record[name] = value
    return record


def get_address(record: Record) -> int:
    """Return the address of `record`. The caller must keep the record alive while the address is in use."""
    return np.frombuffer(record, np.uint8).ctypes.data


def make_record_view(record_type: np.dtype) -> Any:
    """Return an intrinsic `view(address)` that casts an address to a record of `record_type`."""
    record = numba.from_dtype(record_type)

    @intrinsic
    def view(_typing: Any, address: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(record))

        return record(types.int64), lower

    return view

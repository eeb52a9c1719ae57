"""Streaming writers of tables: CSV, Parquet and NumPy's .npz."""

import csv
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, pairwise
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
lazy import pyarrow
lazy from pyarrow.parquet import ParquetWriter

from drop7.errors import InputError
from drop7.extras import require_extra
from drop7.fileio.atomic import FileConflictError, replace_atomically
from drop7.fileio.paths import FilePath, expand_user_path, format_path
from drop7.results.paper_tables import escape_spreadsheet_text


@dataclass(frozen=True)
class Categorical:
    """A text column: row i holds `names[codes[i]]`."""

    codes: np.ndarray
    names: Sequence[str]

    @classmethod
    def repeat(cls, text: str, row_count: int) -> Categorical:
        """Return a column with `text` in every row."""
        return cls(np.zeros(row_count, np.int32), [text])


@dataclass(frozen=True)
class DigitLists:
    """A column of lists: row i holds `digits[offsets[i]:offsets[i + 1]]`."""

    offsets: np.ndarray
    digits: np.ndarray  # uint8, 0-9


Table = dict[str, Any]  # arrays [row, ...], Categorical or DigitLists; the first column is a Categorical


def write_table(
    path: FilePath, batches: Iterable[Table], format_id: str, suffixes: Sequence[str], overwrite: bool
) -> int:
    """Write `batches` atomically in the format of the path's suffix, one of `suffixes`. Return the row count."""
    file, row_count = expand_user_path(path), 0
    if file.suffix.lower() not in suffixes:
        raise InputError(f"the file's name must end in {' or '.join(suffixes)}, got {format_path(file)}")

    def count_rows() -> Iterator[Table]:
        nonlocal row_count
        for batch in batches:
            row_count += len(next(iter(batch.values())).codes)
            yield batch

    try:
        with replace_atomically(file, overwrite) as temporary_path:
            _WRITERS[file.suffix.lower()](temporary_path, count_rows(), format_id)
    except FileConflictError:
        if overwrite:
            raise
        raise FileConflictError(
            f"{format_path(file)} exists already; add --overwrite to replace it"
        ) from None
    return row_count


def _write_csv(file: Path, batches: Iterator[Table], _format_id: str) -> None:
    def convert_to_cells(column: Any) -> list[Any]:
        if isinstance(column, Categorical):
            return np.array(list(map(escape_spreadsheet_text, column.names)), object)[column.codes].tolist()
        if isinstance(column, DigitLists):
            # Without spaces between the digits, a spreadsheet would round them as one number.
            characters = np.column_stack([column.digits + ord("0"), np.full_like(column.digits, ord(" "))])
            text = characters.tobytes().decode()
            return [text[start:stop][:-1] for start, stop in pairwise((2 * column.offsets).tolist())]
        return column.tolist()

    with file.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream)
        for index, batch in enumerate(batches):
            writer.writerows([list(batch)] * (index == 0))
            writer.writerows(zip(*map(convert_to_cells, batch.values()), strict=True))


def _write_parquet(file: Path, batches: Iterator[Table], format_id: str) -> None:
    require_extra("tables", "pyarrow")

    def convert_to_arrow(column: Any) -> Any:
        if isinstance(column, Categorical):
            names = pyarrow.array([name.encode(errors="replace") for name in column.names], "string")
            return names.take(column.codes)
        if isinstance(column, DigitLists):
            return pyarrow.ListArray.from_arrays(column.offsets, column.digits)
        if column.ndim > 1:
            return pyarrow.FixedSizeListArray.from_arrays(column.reshape(-1), prod(column.shape[1:]))
        return column

    tables = (
        pyarrow.table(
            {name: convert_to_arrow(column) for name, column in batch.items()}, metadata={"format": format_id}
        )
        for batch in batches
    )
    first = next(tables)
    with file.open("wb") as stream, ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_npz(file: Path, batches: Iterator[Table], format_id: str) -> None:
    """A text column NAME becomes int32 codes into the array NAME_names.

    Zip members are written one after another, so each column is first spooled to a temporary file.
    """
    spools, headers, codes_by_name = dict[str, Any](), dict[str, Any](), dict[str, dict[str, int]]()
    with ExitStack() as stack:
        for batch in batches:
            for name, column in batch.items():
                if isinstance(column, Categorical):
                    codes = codes_by_name.setdefault(name, {})
                    file_codes = [codes.setdefault(text, len(codes)) for text in column.names]
                    column = np.array(file_codes, np.int32)[column.codes]
                if name not in spools:
                    spools[name] = stack.enter_context(tempfile.TemporaryFile(dir=file.parent))
                    headers[name] = {"descr": column.dtype.str, "fortran_order": False, "shape": (0,)}
                spools[name].write(np.ascontiguousarray(column))
                headers[name]["shape"] = (headers[name]["shape"][0] + len(column), *column.shape[1:])

        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        texts = {"format": format_id} | {
            f"{name}_names": list(codes) for name, codes in codes_by_name.items()
        }
        for name in [*texts, *spools]:
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                if name in texts:
                    np.lib.format.write_array(member, np.array(texts[name]), allow_pickle=False)
                    continue
                np.lib.format.write_array_header_1_0(member, headers[name])
                with spools[name] as spool:
                    spool.seek(0)
                    shutil.copyfileobj(spool, member)


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".npz": _write_npz}

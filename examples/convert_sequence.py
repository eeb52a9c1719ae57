"""Writes a Sequence file from a clone of https://github.com/dwalton76/Drop7-Sequence-Mode.

Usage: python examples/convert_sequence.py Drop7-Sequence-Mode sequence.json

Daniel Walton's transcription is in two arrays of `drop7core.c`. In both, 1-7 is a numbered disc, 21-27 is a gray
disc that hides 1-7, and 0 is padding.
"""

import argparse
import json
import re
import sys
from itertools import batched
from pathlib import Path

from drop7.errors import InputError
from drop7.fileio.atomic import write_new_file
from drop7.fileio.json_input import decode_text, read_file
from drop7.formats.sequence import SEQUENCE_FORMAT, parse_sequence

GRAY_DISC, GRAY_OFFSET = 8, 20


def read_array(source: str, name: str) -> list[int]:
    """Return the nonzero entries of the C array `name` in `source`, which must have no comments."""
    match = re.search(rf"\b{name}\s*(?:\[\d*\]\s*)+=\s*(\{{[\d\s,{{}}]*\}})\s*;", source)
    if match is None:
        raise InputError(f"found no array {name} of integers")
    return [int(token) for token in re.findall(r"\d+", match[1]) if int(token)]


def convert_source(content: bytes) -> dict[str, object]:
    """Return the validated JSON of a Sequence file, from the `content` of drop7core.c."""
    source = re.sub(r"//[^\r\n]*|/\*.*?\*/", " ", decode_text(content), flags=re.DOTALL)
    discs = read_array(source, "future_disc")
    row_numbers = [disc - GRAY_OFFSET for disc in read_array(source, "levelup_disc")]
    record = {
        "format": SEQUENCE_FORMAT,
        "discs": [GRAY_DISC if disc > GRAY_OFFSET else disc for disc in discs],
        "dropLatentValues": [disc - GRAY_OFFSET if disc > GRAY_OFFSET else None for disc in discs],
        "coveredRows": list(batched(row_numbers, 7, strict=False)),
    }
    parse_sequence(record)
    return record


def main() -> None:
    """Convert the clone that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clone", type=Path, help="the clone's directory, or its drop7core.c")
    parser.add_argument("output", type=Path, help="the Sequence file to write")
    arguments = parser.parse_args()
    source_path = arguments.clone / "drop7core.c" if arguments.clone.is_dir() else arguments.clone
    try:
        record = read_file(source_path, convert_source)
        write_new_file(arguments.output, json.dumps(record).encode() + b"\n")
    except InputError as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {len(record['discs'])} discs and {len(record['coveredRows'])} rows to {arguments.output}")


if __name__ == "__main__":
    main()

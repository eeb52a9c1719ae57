"""Games files: safetensors files that each hold all policies' games on a range of seeds."""

import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from drop7.engine.bitboard import SIZE
from drop7.errors import InputError, format_truncated
from drop7.fileio.paths import format_path
from drop7.results.failure import FailureMessage, get_failure_parts
from drop7.results.games import FAILED, GAME_FIELDS, Games, PairedGames
from drop7.results.manifest import FORMAT, Manifest
from drop7.results.stored_json import redact_home

_PARSE_ERRORS = safetensors.SafetensorError, ValueError, LookupError, TypeError, OverflowError, RecursionError


def get_segment_path(directory: Path, start: int) -> Path:
    """Return the path of the games file whose first game has the index `start`."""
    return directory / f"games-{start:010}.safetensors"


def list_segment_starts(directory: Path) -> list[int]:
    """Return the index of the first game of each games file, in ascending order."""
    matches = (re.fullmatch(r"games-([0-9]{10})\.safetensors", file.name) for file in directory.iterdir())
    return sorted(int(match[1]) for match in matches if match)


def serialize_segment(block: PairedGames, run_id: str) -> bytes:
    """Return the content of a games file of the run `run_id`."""
    arrays = [games.arrays() for games in block]
    tensors = {name: _narrow_dtype(np.stack([fields[name] for fields in arrays])) for name in arrays[0]}
    tensors["columns"] = np.concatenate([games.all_columns for games in block])
    failures = [[message for _, message in sorted(games.failures.items())] for games in block]
    metadata = {
        "format": FORMAT,
        "run_id": run_id,
        "crc32": _compute_tensor_checksum(tensors),
        "seconds": [games.seconds for games in block],
        "failures": [list(map(redact_home, messages)) for messages in failures],
        "failure_parts": [
            [list(map(redact_home, get_failure_parts(message))) for message in messages]
            for messages in failures
        ],
    }
    metadata["metadata_crc32"] = _compute_metadata_checksum(metadata)
    return safetensors.numpy.save(tensors, {"drop7": json.dumps(metadata)})


def read_segment(
    directory: Path, start: int, manifest: Manifest, policy_indices: Sequence[int]
) -> PairedGames:
    """Return the games of `policy_indices` in one games file. Raise InputError if it is corrupt or foreign."""
    file = get_segment_path(directory, start)
    if not file.is_file():
        raise make_segment_error(file, "is missing")
    try:
        with safetensors.safe_open(file, "numpy") as content:
            metadata = {**json.loads((content.metadata() or {})["drop7"])}
            tensors = {name: content.get_tensor(name) for name in content.keys()}  # noqa: SIM118
        _require(metadata["format"] == FORMAT, f"it is not a {FORMAT} file")
        _require(metadata["crc32"] == _compute_tensor_checksum(tensors), "its checksum is wrong")
        if metadata.keys() == {"format", "crc32", "seconds", "failures"}:
            _migrate_metadata(metadata, manifest)
        else:
            _require(
                metadata.pop("metadata_crc32") == _compute_metadata_checksum(metadata),
                "its checksum is wrong",
            )
        if metadata["run_id"] == manifest.run_id:
            return _build_block(tensors, metadata, start, manifest, policy_indices)
    except _PARSE_ERRORS as error:
        raise make_segment_error(file, f"is corrupt ({format_truncated(str(error), 100)})") from None
    raise make_segment_error(file, "belongs to another run")


def make_segment_error(file: Path, problem: str) -> InputError:
    """Return the error for a games file that cannot be used."""
    return InputError(
        f"{format_path(file)} {problem}. Restore it, or delete the games files from this one on"
        " and rerun the run's command, which replays those games"
    )


def _migrate_metadata(metadata: dict[str, Any], manifest: Manifest) -> None:
    """Complete the metadata of an older file, which can only belong to a run with a source digest."""
    metadata["run_id"] = manifest.run_id if manifest.code else None
    metadata["failure_parts"] = [
        [str(message).rsplit(", at ", 1) for message in messages] for messages in metadata["failures"]
    ]


def _build_block(
    tensors: dict[str, np.ndarray],
    metadata: Any,
    start: int,
    manifest: Manifest,
    policy_indices: Sequence[int],
) -> PairedGames:
    columns, moves = tensors.pop("columns"), tensors["moves"]
    seeds = manifest.seeds[start:][: moves.shape[-1]]
    shape = len(manifest.policies), len(seeds)
    has_shape = all(tensor.shape == shape and tensor.dtype.kind in "iu" for tensor in tensors.values())
    _require(len(seeds) and has_shape, "its shape is wrong")
    offsets = np.r_[0, moves.sum(axis=1, dtype=np.int64).cumsum()]
    has_columns = (
        columns.dtype == np.uint8 and columns.shape == (offsets[-1],) and columns.max(initial=0) < SIZE
    )
    _require(has_columns, "its columns do not match its games")

    block = []
    for index in policy_indices:
        table = np.stack([tensors[name][index].astype(np.int64) for name in GAME_FIELDS])
        ending, seconds = tensors["ending"][index], float(metadata["seconds"][index])
        _require(np.array_equal(table[0], np.arange(seeds.start, seeds.stop)), "its seeds are wrong")
        is_in_range = table.min() >= 0 and moves[index].max() <= manifest.max_moves and ending.max() <= FAILED
        _require(is_in_range and 0 <= seconds < 1e15, "a value is out of range")
        messages = (FailureMessage(*map(str, parts)) for parts in metadata["failure_parts"][index])
        failures: dict[int, str] = dict(zip(table[0, ending == FAILED].tolist(), messages, strict=True))
        luck = tensors["luck"][index].astype(np.int64) if manifest.luck else None
        played = columns[offsets[index] : offsets[index + 1]].copy()
        name = manifest.policies[index]
        block.append(Games(name, manifest.rules, manifest.max_moves, table, played, seconds, failures, luck))
    return tuple(block)


def _narrow_dtype(values: np.ndarray) -> np.ndarray:
    return values if values.min() < 0 else values.astype(np.min_scalar_type(values.max()))


def _compute_tensor_checksum(tensors: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, checksum)
    return checksum


def _compute_metadata_checksum(metadata: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(metadata, sort_keys=True).encode())


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)

"""Safetensors files with a format id, JSON metadata and a checksum: weights and checkpoints."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from drop7.errors import InputError, format_truncated
from drop7.fileio.paths import format_path

_METADATA_KEY = "drop7"  # a single entry, because safetensors writes several in random order
# The shipped Hardcore weights must keep their bytes, which have no checksum. This is theirs, by metadata digest.
_EXTERNAL_CHECKSUMS = {
    "d8e479add4b3cef2b75f517579859922cd44b96a629f458b4916269982e89753": (
        "69ff302fd12d3d015c935c32f5d59f6bcf69cc634ae5e58504c2b3d24509008e"
    )
}


@dataclass(frozen=True)
class TensorFile:
    """The content of a file whose checksum, if it has one, is verified."""

    label: str  # its path, quoted for messages
    format: str
    metadata: dict[str, Any]
    tensors: dict[str, np.ndarray]

    def get_tensor(self, name: str, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        """Return the tensor `name`. Raise InputError unless it exists, is finite and has this shape and dtype."""
        tensor = self.tensors.get(name)
        if tensor is None or (tensor.shape, tensor.dtype) != (shape, dtype):
            raise InputError(
                f"{self.label} does not fit this network: '{name}' must be {np.dtype(dtype)} {shape}"
            )
        if not np.isfinite(tensor).all():
            raise InputError(f"{self.label} is corrupt: '{name}' holds numbers that are not finite")
        return tensor


def serialize_tensors(
    file_format: str, metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> bytes:
    """Return the bytes of a file in `file_format`, with a checksum of `metadata` and `tensors`."""
    fields = {"format": file_format, **metadata}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    fields["checksum"] = _compute_checksum(fields, contiguous)
    return safetensors.numpy.save(contiguous, {_METADATA_KEY: json.dumps(fields)})


def read_tensor_file(path: Path, formats: Collection[str]) -> TensorFile:
    """Read `path`, which must have one of `formats`. Raise InputError if it is unreadable, foreign or corrupt."""
    label = format_path(path)
    try:
        with safetensors.safe_open(path, "numpy") as content:
            metadata = json.loads((content.metadata() or {}).get(_METADATA_KEY, "{}"))
            file_format = metadata.get("format") if isinstance(metadata, dict) else None
            if not isinstance(file_format, str) or file_format not in formats:
                actual = f", but {format_truncated(file_format)}" if file_format else ""
                raise InputError(f"{label} is not a {max(formats)} file{actual}")
            tensors = {name: content.get_tensor(name) for name in content.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, RecursionError, TypeError, OSError) as error:
        cause = format_truncated(str(error), 100)
        raise InputError(f"{label} is truncated, unreadable or of another kind ({cause})") from None
    checksum = metadata.pop("checksum", None) or _EXTERNAL_CHECKSUMS.get(_compute_checksum(metadata, {}))
    if checksum is not None and checksum != _compute_checksum(metadata, tensors):
        raise InputError(f"{label} is corrupt: its content does not match its checksum")
    return TensorFile(label, metadata.pop("format"), metadata, tensors)


def _compute_checksum(metadata: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> str:
    """Return the SHA-256 of the metadata's JSON, followed by the tensors' bytes in the order of their names."""
    digest = hashlib.sha256(json.dumps(metadata).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].data)
    return digest.hexdigest()

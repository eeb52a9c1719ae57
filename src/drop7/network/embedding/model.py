"""The embedding network as a `ValueModel`."""

import hashlib
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from drop7.engine.batch import BATCH
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record, get_address
from drop7.network.embedding.inference import (
    INFERENCE_CONTEXT,
    INTEGER_PARAMETERS,
    QUANTIZATION_SCALES,
    evaluate_batch,
    quantize_parameters,
)
from drop7.network.model import Learner, ValueModel
lazy from drop7.network.embedding.optimizer import EmbeddingLearner, initialize_parameters


class EmbeddingModel(ValueModel):
    """Embedding tables, two message-passing layers and a small head, evaluated in int16."""

    architecture: ClassVar[str] = "embedding-32"
    tensor_shapes: ClassVar = {name: INTEGER_PARAMETERS[name].shape for name in QUANTIZATION_SCALES}

    @classmethod
    def initialize(cls, rng: np.random.Generator, predicts_points: bool) -> Self:
        return cls(initialize_parameters(rng, predicts_points))

    def build_kernel(
        self, *, max_level: int, ruleset_index: int, output_scale: float = 1.0, cache_bits: int = 12
    ) -> BoundKernel:
        parameters = self._quantized
        context = allocate_record(
            INFERENCE_CONTEXT,
            parameters=get_address(parameters),
            output_scale=output_scale,
            max_level=max_level,
            ruleset_index=ruleset_index,
        )
        context["cache"]["index_mask"] = 2**cache_bits - 1
        return BoundKernel(evaluate_batch, context, BATCH, keep_alive=parameters)

    def build_learner(self) -> Learner:
        return EmbeddingLearner(self)

    def export_tensors(self) -> dict[str, np.ndarray]:
        """Return the tensors rounded to the precision of int16 inference, so that the file compresses well."""
        return {
            name: np.rint(np.float32(self.tensors[name]) * scale) / scale
            for name, scale in QUANTIZATION_SCALES.items()
        }

    def compute_digest(self) -> str:
        """An all-zero `context` is left out, so the digests that v3 checkpoints store stay valid."""
        names = [name for name in QUANTIZATION_SCALES if name != "context" or self._quantized[name].any()]
        return hashlib.sha256(b"".join(self._quantized[name].tobytes() for name in names)).hexdigest()[:12]

    @cached_property
    def _quantized(self) -> Record:
        return quantize_parameters(self.tensors)

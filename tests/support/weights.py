"""Weights files for tests."""

import dataclasses

import numpy as np

from drop7.network.weights import load_weights


def write_changed_weights(path):
    """Write valid Hardcore weights that play differently from the shipped ones."""
    shipped = load_weights()
    model = type(shipped.model)({name: np.roll(tensor, 1) for name, tensor in shipped.model.tensors.items()})
    path.write_bytes(dataclasses.replace(shipped, model=model).to_bytes())

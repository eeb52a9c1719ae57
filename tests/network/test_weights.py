"""Weights files."""

import hashlib
import json

import numpy as np
import pytest
import safetensors.numpy

import drop7
from drop7.network.weights import DEFAULT_WEIGHTS_PATH, get_default_weights_path, load_weights

from support.positions import MID_GAME

CLASSIC_POSITION = drop7.Position("0037000", 1, 20, "classic", 2)
V3_METADATA = {"format": "drop7-weights-v3", "discount": 0.998}
V4_METADATA = V3_METADATA | {
    "format": "drop7-weights-v4",
    "architecture": "embedding-32",
    "rulesets": ["hardcore"],
}


def write_weights(directory, tensors=None, metadata=V3_METADATA):
    """Write the shipped Hardcore tensors without a checksum. A None in `tensors` removes that tensor."""
    content = safetensors.numpy.load_file(DEFAULT_WEIGHTS_PATH) | (tensors or {})
    path = directory / "my wéights (1).safetensors"
    present = {name: array for name, array in content.items() if array is not None}
    safetensors.numpy.save_file(present, path, {"drop7": json.dumps(metadata)})
    return path


@pytest.mark.parametrize("ruleset", ["hardcore", "blitz", "classic", "normal", "normal:gray_share=0.31"])
def test_shipped_weights_record_their_provenance(ruleset):
    rules = drop7.ruleset(ruleset)
    weights = load_weights(rules=rules)
    assert weights.provenance["command"].startswith("drop7 train")
    assert min(weights.provenance[key] for key in ("positions", "core_hours", "calibration_games")) > 0
    assert weights.rulesets[weights.find_ruleset_index(rules)] == drop7.ruleset(
        ruleset.replace("blitz", "hardcore")
    )
    assert get_default_weights_path(rules).stat().st_size < 10e6


def test_hardcore_weights_keep_the_digests_that_runs_and_checkpoints_store():
    assert hashlib.sha256(DEFAULT_WEIGHTS_PATH.read_bytes()).hexdigest().startswith("1759ce73dcb10810")
    assert load_weights().model.compute_digest() == "a9e97c9dd7f4"


@pytest.mark.parametrize("spec", ["fast", "best:work=2000"])
def test_weights_key_selects_the_file(tmp_path, spec):
    decision = drop7.policy(spec, weights=write_weights(tmp_path)).decide(MID_GAME)
    assert decision == drop7.policy(spec).decide(MID_GAME)
    constant = write_weights(tmp_path, {"outputs": np.zeros((5, 32), np.float32)})
    assert set(drop7.policy(spec, weights=constant).decide(MID_GAME).values) != set(decision.values)
    points_per_value = load_weights().get_points_per_value(MID_GAME.ruleset)
    assert drop7.leaf("learned", weights=constant).evaluate([MID_GAME]) == points_per_value / 2


@pytest.mark.parametrize("position", [MID_GAME, CLASSIC_POSITION])
def test_weights_round_trip(tmp_path, position):
    path, shipped = tmp_path / "copy.safetensors", load_weights(rules=position.ruleset)
    path.write_bytes(shipped.to_bytes())
    copy, expected = (
        drop7.policy("fast", weights=path).decide(position),
        drop7.policy("fast").decide(position),
    )
    assert (copy, copy.forecast) == (expected, expected.forecast)
    assert (load_weights(path).rulesets, load_weights(path).provenance) == (
        shipped.rulesets,
        shipped.provenance,
    )


def test_weights_of_the_other_objective_are_rejected():
    for position, other in (MID_GAME, CLASSIC_POSITION), (CLASSIC_POSITION, MID_GAME):
        path = get_default_weights_path(other.ruleset)
        with pytest.raises(drop7.InputError, match=f"trained for {other.ruleset.name}"):
            drop7.policy("fast", weights=path).decide(position)
        with pytest.raises(drop7.InputError, match=f"trained for {other.ruleset.name}"):
            drop7.leaf("learned", weights=path).evaluate([position])


def test_v2_weights_have_the_default_discount(tmp_path):
    assert load_weights(write_weights(tmp_path, None, {"format": "drop7-weights-v2"})).discount == 0.99


def test_v1_weights_get_zero_probe_embeddings(tmp_path):
    weights = load_weights(write_weights(tmp_path, {"probes": None}, {"format": "drop7-weights-v1"}))
    tensors, shipped = weights.model.tensors, load_weights().model.tensors
    assert weights.discount == 0.99
    assert not tensors["probes"].any()
    assert [name for name in shipped if not np.array_equal(tensors[name], shipped[name])] == ["probes"]


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({"outputs": np.full((5, 32), np.nan, np.float32)}, V3_METADATA, "not finite"),
        ({"outputs": np.zeros((5, 64), np.float32)}, V3_METADATA, "does not fit"),
        ({"outputs": None}, V3_METADATA, "outputs"),
        ({"probes": None}, V3_METADATA, "probes"),
        ({"luck_multiple": np.zeros(1, np.float32)}, V3_METADATA, "calibration"),
        ({}, V4_METADATA, "context"),
        ({}, {"format": "drop7-weights-v9"}, "drop7-weights-v9"),
        ({}, {}, "not a drop7-weights-v4 file"),
        ({}, [], "not a drop7-weights-v4 file"),
        ({}, {"format": "drop7-weights-v3"}, "the discount"),
        ({}, V3_METADATA | {"discount": 1.5}, "from 0.9 to 0.999"),
        ({}, V4_METADATA | {"architecture": "transformer"}, "architecture.*transformer"),
        ({}, V4_METADATA | {"rulesets": "classic"}, "rulesets"),
    ],
)
def test_invalid_weights_are_rejected(tmp_path, tensors, metadata, message):
    with pytest.raises(drop7.InputError, match=message):
        load_weights(write_weights(tmp_path, tensors, metadata))


@pytest.mark.parametrize("length", [0, 5, 300, -1])
def test_truncated_weights_are_rejected(tmp_path, length):
    path = tmp_path / "truncated.safetensors"
    path.write_bytes(DEFAULT_WEIGHTS_PATH.read_bytes()[:length])
    with pytest.raises(drop7.InputError, match="is truncated"):
        drop7.policy("fast", weights=path).decide(MID_GAME)


@pytest.mark.parametrize("ruleset", ["hardcore", "classic"])
def test_zeroed_range_fails_the_checksum(tmp_path, ruleset):
    content = bytearray(get_default_weights_path(drop7.ruleset(ruleset)).read_bytes())
    content[100_000:104_096] = bytes(4096)
    (tmp_path / "zeroed.safetensors").write_bytes(content)
    with pytest.raises(drop7.InputError, match=r"zeroed\.safetensors.*checksum"):
        load_weights(tmp_path / "zeroed.safetensors")


def test_changed_metadata_fails_the_checksum(tmp_path):
    (tmp_path / "edited.safetensors").write_bytes(load_weights().to_bytes().replace(b"0.998", b"0.993", 1))
    with pytest.raises(drop7.InputError, match="checksum"):
        load_weights(tmp_path / "edited.safetensors")

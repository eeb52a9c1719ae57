"""`LeafEvaluator.evaluate`: its input types, and the reuse of its kernels."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import drop7
from drop7 import registry
from drop7.errors import Cancelled
from drop7.network.weights import DEFAULT_WEIGHTS_PATH
from drop7.runtime.cancellation import CancelFlag

from support.positions import CLASSIC_BEFORE_RISE, MID_GAME, NEAR_GAME_OVER, get_played_positions


@pytest.mark.parametrize("name", registry.BUILT_IN["leaf"])
def test_batch_list_and_single_positions_have_equal_values(name):
    leaf, positions = drop7.leaf(name), get_played_positions(131)
    expected = [leaf.evaluate([position])[0] for position in positions]
    assert leaf.evaluate(iter(positions)).tolist() == expected
    assert leaf.evaluate(drop7.PositionBatch.from_positions(positions)).tolist() == expected
    assert leaf.evaluate([]).shape == (0,)


def test_large_batch_is_evaluated_in_order_on_several_threads():
    leaf, batch = drop7.leaf("fair"), drop7.PositionBatch.from_positions(get_played_positions(131))
    indices = np.random.default_rng(0).integers(131, size=(4, 40_000))
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda rows: leaf.evaluate(batch[rows]), indices))
    np.testing.assert_array_equal(values, leaf.evaluate(batch)[indices])


def test_list_may_mix_rulesets():
    sequence = drop7.Position("8888888", 8, 20, "sequence", 4)
    leaf, positions = drop7.leaf("fair"), [MID_GAME, CLASSIC_BEFORE_RISE, NEAR_GAME_OVER, sequence]
    assert leaf.evaluate(positions).tolist() == [leaf.evaluate([position])[0] for position in positions]


@pytest.mark.parametrize(
    ("positions", "message"), [(MID_GAME, "brackets"), (3, "list"), (["8888888"], "Position")]
)
def test_invalid_input_is_rejected(positions, message):
    with pytest.raises(drop7.InputError, match=message):
        drop7.leaf("fair").evaluate(positions)


def test_evaluation_can_be_cancelled_and_repeated():
    leaf, cancel = drop7.leaf("fair"), CancelFlag()
    expected = leaf.evaluate([MID_GAME])
    cancel.set()
    with pytest.raises(Cancelled):
        leaf.evaluate([MID_GAME], cancel)
    assert leaf.evaluate([MID_GAME]) == pickle.loads(pickle.dumps(leaf)).evaluate([MID_GAME]) == expected


def test_new_spec_reads_a_replaced_weights_file(tmp_path):
    path = tmp_path / "weights.safetensors"
    path.write_bytes(DEFAULT_WEIGHTS_PATH.read_bytes())
    assert drop7.leaf("learned", weights=path).evaluate([MID_GAME]) == drop7.leaf("learned").evaluate(
        [MID_GAME]
    )
    path.write_bytes(b"not a weights file")
    with pytest.raises(drop7.InputError, match=r"weights\.safetensors"):
        drop7.leaf("learned", weights=path).evaluate([MID_GAME])

"""Specs round-trip through text, and invalid ones raise `InputError`."""

import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drop7
from drop7 import registry
from drop7.specs import Access, join_spec, split_spec

from support.positions import OPENING

deterministic = settings(max_examples=150, derandomize=True, deadline=None)

weights = st.floats(-1e9, 1e9).map(repr)
leaves = st.one_of(
    st.sampled_from(["fair", "fair-fused", "combined", "learned"]),
    st.builds("(fair:height_load={},roughness={})".format, weights, weights),
    st.builds("(tunneling:scale={})".format, st.floats(0, 10)),
)
policies = st.recursive(
    st.one_of(
        st.sampled_from(["center", "random", "open-loop-beam"]),
        st.builds("one-move:leaf={},terminal={}".format, leaves, weights),
        st.builds("open-loop:depth=1,seed={:#x},shuffle={}".format, st.integers(0, 2**32 - 1), st.booleans()),
    ),
    lambda inner: st.builds("rollout:horizon=2,tapes=1,continuation=({}),leaf={}".format, inner, leaves),
    max_leaves=3,
)


@deterministic
@given(policies)
def test_spec_round_trips_through_text(spec):
    policy = drop7.policy(spec)
    assert drop7.policy(str(policy)) == policy


@deterministic
@given(st.text(min_size=1))
def test_any_text_round_trips_as_a_value(text):
    inner = join_spec("inner", {"path": text})
    _, outer = split_spec(f"outer:part=({inner}),after=1")
    assert split_spec(outer["part"]) == ("inner", {"path": text})


@deterministic
@given(policies, st.integers(0, 80), st.integers(0, 3), st.text('(),=:"-x9 e', max_size=3))
def test_mutated_spec_raises_only_input_error(spec, offset, removed_count, inserted):
    with contextlib.suppress(drop7.InputError):
        policy = drop7.policy(spec[:offset] + inserted + spec[offset + removed_count :])
        assert drop7.policy(str(policy)) == policy


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("rolout", "did you mean 'rollout'"),
        ("rollout:horizn=3", "did you mean 'horizon'"),
        ("one-move:leaf=fare", "did you mean 'fair'"),
        ("rollout:tail=nan", "tail must be a number"),
        ("rollout:tail=inf", "tail must be a number"),
        ("rollout:horizon=2.5", "horizon must be an integer"),
        ("rollout:horizon=2,horizon=3", "given twice"),
        ("rollout:leaf=(fair", "unbalanced"),
        ("rollout:horizon", "key=value"),
        ("center:depth=1", "unknown center key"),
        ("rollout:continuation=" + "(" * 50, "nested at most"),
        ("x" * 5000, "at most 4,096"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_spec_names_the_cause(spec, message):
    with pytest.raises(drop7.InputError, match=message):
        drop7.policy(spec)


@pytest.mark.parametrize("value", [16**4000, [16**4000], "0x" + "f" * 4000], ids=["int", "list", "text"])
def test_huge_integer_gets_a_one_line_error(value):
    with pytest.raises(drop7.InputError, match=r"^the seed must be an integer from 0 to .{,90}$"):
        drop7.Game(value)


def test_nesting_without_parentheses_is_limited_too():
    with pytest.raises(drop7.InputError, match="nested at most"):
        drop7.policy("veto:incumbent=" * 200 + "center")


def test_untrusted_spec_cannot_name_a_file_at_any_depth():
    with pytest.raises(drop7.InputError, match="not allowed here"):
        registry.policy("rollout:continuation=(one-move:leaf=(learned:weights=x))", access=Access.BUILT_IN)


def test_overriding_a_key_keeps_the_other_settings():
    leaf = drop7.leaf("fair:height_load=-25")
    policy = drop7.policy(drop7.policy("expectimax:strata=3", 5000, leaf=leaf), depth=2)
    assert (policy.depth, policy.strata, policy.level_bonus) == (2, 3, 5000)
    assert policy.leaf is leaf


def test_policy_can_be_pickled_after_a_decision():
    policy = drop7.policy("rollout:horizon=3", level_bonus=7000)
    decision = policy.decide(OPENING)
    assert pickle.loads(pickle.dumps(policy)).decide(OPENING) == decision


@pytest.mark.parametrize(("bench_id", "specs"), registry.BENCH_EQUIVALENTS.items())
def test_bench_policy_id_names_a_valid_equivalent(bench_id, specs):
    with pytest.raises(drop7.InputError, match=f"drop7-bench; the closest here is '{specs[0]}'"):
        drop7.policy(bench_id)
    assert all(isinstance(drop7.policy(spec), drop7.Policy) for spec in specs)

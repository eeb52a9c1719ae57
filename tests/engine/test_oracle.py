"""The move kernel matches the oracle, under every ruleset and reveal source."""

import random
from itertools import count

import numba
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drop7
from drop7.engine.batch import ALIVE, BATCH, GAME_OVER, ILLEGAL_MOVE, SLOTS
from drop7.engine.move import apply_moves
from drop7.engine.reveals import LATIN, STRATIFIED, STREAM
from drop7.engine.rng import draw_latin_disc, draw_stratified_disc
from drop7.game.outcome import FullColumnError
from drop7.game.position import read_positions, write_positions
from drop7.jit.records import allocate_record
from drop7.jit.simd import extract_lane, splat

from support import oracle_engine as oracle
from support.engine_cases import (
    assert_same_move,
    get_opening_arguments,
    make_deterministic_settings,
    make_random_position,
    make_random_script,
    rulesets,
    seeds,
)


def play_oracle_move(position, column, oracle_rules, reveals):
    columns, disc = oracle.parse_columns(position.board), oracle.make_disc(position.next)
    return oracle.play_move(columns, disc, column, position.rise, position.level or 1, oracle_rules, reveals)


@make_deterministic_settings(250)
@given(rulesets(), seeds)
def test_move_with_sampled_or_listed_reveals(rule_pair, seed):
    rules, oracle_rules = rule_pair
    position = make_random_position(random.Random(seed), rules)
    for column in range(7):
        expected = play_oracle_move(position, column, oracle_rules, oracle.iterate_seeded_reveals(seed, 0))
        if expected is None:
            with pytest.raises(FullColumnError):
                drop7.simulate(position, column, seed=seed)
            continue
        sampled = drop7.simulate(position, column, seed=seed)
        assert_same_move(sampled, expected)
        assert_same_move(drop7.simulate(position, column, sampled.reveals), expected)


@make_deterministic_settings(150)
@given(rulesets(), seeds)
def test_hidden_numbers_move_with_their_discs(rule_pair, seed):
    (rules, oracle_rules), rng = rule_pair, random.Random(seed)
    opening = make_random_position(rng, rules)
    script = make_random_script(rng, opening)
    game = drop7.Game(script=script, **get_opening_arguments(opening))
    gray_cells = [cell for cell in range(42) if opening.board[cell] in "89"]
    hidden = dict(zip([*gray_cells, *range(42, 49)], script.under_opening + script.rows[0], strict=True))
    state, score = (
        oracle.Move(oracle.parse_columns(opening.board, hidden), opening.rise, opening.level or 1),
        0,
    )
    for disc in map(oracle.make_disc, script.discs, script.under_discs, strict=True):
        column, row = (
            rng.choice(game.position.legal_columns),
            script.rows[state.level - game.opening_level + 1],
        )
        state = oracle.play_move(state.columns, disc, column, state.rise, state.level, oracle_rules, row=row)
        assert_same_move(game.step(column), state)
        score += state.points
        if state.game_over:
            break
    assert (game.score, game.game_over, game.next) == (score, state.game_over, None)


@make_deterministic_settings(25)
@given(rulesets(["hardcore", "classic"]), seeds)
def test_stepped_and_batched_seeded_games_match(rule_pair, seed):
    rules, oracle_rules = rule_pair
    games, game = drop7.play_games("random", [seed], workers=1, ruleset=rules), drop7.Game(seed, rules)
    state = oracle.Move(oracle.parse_columns("0" * 42 + "8" * 7), oracle_rules.first_drops, 1)
    for moves, column in enumerate(games.columns(0)):
        disc = oracle.deal_seeded_disc(seed, moves, 1 / 8 if rules.has_levels else 0)
        assert game.next == disc
        reveals = oracle.iterate_seeded_reveals(seed, moves)
        state = oracle.play_move(
            state.columns, oracle.make_disc(disc), column, state.rise, state.level, oracle_rules, reveals
        )
        assert_same_move(game.step(column), state)
    assert game.game_over
    assert game.score == games.scores[0]
    assert sum(outcome.clears for outcome in game.history) == games.clears[0]
    assert sum(len(outcome.reveals) for outcome in game.history) == games.reveals[0]
    assert game.longest_chain == games.longest_chain[0]


@numba.njit
def draw_number(source, key, sample, event):
    if source == LATIN:
        return extract_lane(draw_latin_disc(splat(key), splat(sample), splat(event)), 0)
    return extract_lane(draw_stratified_disc(splat(key), splat(sample), 7, splat(event)), 0)


@make_deterministic_settings(60)
@given(rulesets(), st.sampled_from([STREAM, STRATIFIED, LATIN]), st.integers(1, SLOTS), seeds)
def test_slots_of_a_batch_are_independent(rule_pair, source, slot_count, seed):
    (rules, oracle_rules), rng = rule_pair, random.Random(seed)
    before = [make_random_position(rng, rules) for _ in range(slot_count)]
    batch = allocate_record(BATCH, rules=rules.planning_ruleset.pack_rules(), reveal_source=source, samples=7)
    write_positions(batch, before)
    for field, limit in {"column": 7, "reveal_word0": 2**32, "reveal_word1": 7, "reveal_word2": 50}.items():
        batch[field] = [rng.randrange(limit) for _ in range(SLOTS)]
    apply_moves(batch, slot_count)
    for slot, after in enumerate(read_positions(batch, slot_count, rules)):
        key, sample, first = (int(batch[f"reveal_word{word}"][slot]) for word in range(3))
        events = count(first if source == STRATIFIED else 0)
        sampled = (draw_number(source, key, sample, event) for event in events)
        reveals = oracle.iterate_numbers(key) if source == STREAM else sampled
        expected = play_oracle_move(before[slot], batch["column"][slot], oracle_rules, reveals)
        if expected is None:
            assert (after, batch["status"][slot], batch["points"][slot]) == (before[slot], ILLEGAL_MOVE, 0)
        else:
            assert (after.board, after.rise, batch["level"][slot]) == (
                expected.board,
                expected.rise,
                expected.level,
            )
            assert batch["status"][slot] == (GAME_OVER if expected.game_over else ALIVE)
            assert (batch["points"][slot], batch["waves"][slot]) == (expected.points, len(expected.waves))


@pytest.mark.parametrize(
    ("rules", "board", "disc", "points"),
    [
        ("hardcore", "0000000", 1, 7 + 70000 + 17000),
        ("hardcore:last_drop_clear_pays=false", "0000000", 1, 7 + 17000),
        ("hardcore", "8000000/" * 6, 2, 0),
        ("hardcore:blocked_rise_pays=true", "8000000/" * 6, 2, 17000),
    ],
)
def test_configurable_bonus_rules(rules, board, disc, points):
    assert drop7.simulate(drop7.Position(board, disc, 1, rules), 0).points == points

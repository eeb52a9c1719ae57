"""`Drop7-v0` follows Gymnasium's conventions, and plays the same games as the rest of the package."""

import copy
import warnings

import numpy as np
import pytest

import drop7

gymnasium = pytest.importorskip("gymnasium")

from gymnasium.utils.env_checker import check_env, data_equivalence  # noqa: E402
from gymnasium.vector import AutoresetMode  # noqa: E402

import drop7.gym  # noqa: E402
from drop7.gym.vector_state import FIRST_DRAWN_SEED  # noqa: E402

SEEDED_RULESETS = ["hardcore", "classic", "blitz", "normal"]
POSITION = drop7.Position("0005000/0046900/8888888", 8, 2, "normal", 27)


def format_observed_board(observation):
    return "".join(map(str, observation["board"].flat))


def play_episode(env, seed=None, column=0):
    """Return the results of all steps of an episode that always plays `column`."""
    env.reset(seed=seed)
    steps = [env.step(column)]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(column))
    return steps


@pytest.mark.parametrize("ruleset", SEEDED_RULESETS)
def test_check_env_has_no_warning(ruleset):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make("Drop7-v0", ruleset=ruleset).unwrapped)


@pytest.mark.parametrize("ruleset", SEEDED_RULESETS)
@pytest.mark.parametrize("reward", ["points", "moves"])
def test_seed_gives_the_seeded_game(ruleset, reward):
    env, game = gymnasium.make("Drop7-v0", ruleset=ruleset, reward=reward), drop7.Game(77, ruleset)
    observation, info = env.reset(seed=77)
    center = drop7.policy("center")
    while not game.game_over:
        position = game.position
        assert env.unwrapped.position == position
        assert (format_observed_board(observation), observation["next"], observation["rise"]) == (
            game.board,
            game.next,
            game.rise,
        )
        assert observation.get("level") == position.level
        assert np.flatnonzero(info["action_mask"]).tolist() == position.legal_columns
        assert np.flatnonzero(env.unwrapped.action_masks()).tolist() == position.legal_columns
        outcome = game.step(center.decide(position).column)
        observation, actual_reward, terminated, truncated, info = env.step(outcome.column)
        assert actual_reward == (outcome.points if reward == "points" else 1)
        assert (terminated, truncated, info["illegal"]) == (game.game_over, False, False)
    assert (info["score"], info["moves"]) == (game.score, game.moves)


def test_observation_and_info_hold_no_hidden_state():
    observation, info = gymnasium.make("Drop7-v0").reset(seed=5)
    assert set(observation) == {"board", "next", "rise"}
    assert set(info) == {"action_mask", "score", "moves", "illegal"}
    assert format_observed_board(observation) == "0" * 42 + "8" * 7


def test_full_column_terminates_without_changing_the_board():
    env = gymnasium.make("Drop7-v0")
    *_, before, last = next(
        steps for seed in range(50) if (steps := play_episode(env, seed))[-1][4]["illegal"]
    )
    assert not before[4]["action_mask"][0]
    assert last[1:4] == (0, True, False)
    assert data_equivalence(last[0], before[0])
    assert last[4]["score"] == before[4]["score"]


def test_move_limit_truncates_without_terminating():
    steps = play_episode(gymnasium.make("Drop7-v0", max_episode_steps=3), seed=1)
    assert [step[2:4] for step in steps] == [(False, False), (False, False), (False, True)]


def test_unseeded_resets_derive_from_the_last_seed_and_avoid_reserved_seeds():
    def draw_later_seeds(seed):
        env = gymnasium.make("Drop7-v0")
        env.reset(seed=seed)
        return [env.reset() and env.unwrapped.game_seed for _ in range(5)]

    assert draw_later_seeds(3) == draw_later_seeds(3) != draw_later_seeds(4)
    assert len(set(draw_later_seeds(3))) == 5
    assert min(draw_later_seeds(3) + draw_later_seeds(2**70) + draw_later_seeds(None)) >= FIRST_DRAWN_SEED


@pytest.mark.parametrize(
    "options", [{}, {"max_episode_steps": 7}, {"ruleset": "normal", "reward": "moves"}], ids=str
)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_vector_env_equals_sync_vector_env(options, mode):
    count = 67  # more than one group of games
    native = gymnasium.make_vec("Drop7-v0", count, autoreset_mode=mode, **options)
    sync = gymnasium.make_vec("Drop7-v0", count, "sync", {"autoreset_mode": mode}, **options)
    assert type(native).__name__ == "Drop7VectorEnv"
    assert native.metadata["autoreset_mode"] == sync.metadata["autoreset_mode"]
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)

    rng, ended_count = np.random.default_rng(0), 0
    seeds = list(range(9, 9 + count))
    assert data_equivalence(native.reset(seed=seeds), sync.reset(seed=seeds), exact=True)
    for step in range(90):
        if step == 40:
            mask = rng.random(count) < 0.5
            position = native.positions[0]
            resets = [env.reset(options={"reset_mask": mask, "position": position}) for env in (native, sync)]
            assert data_equivalence(*resets, exact=True)
        actions = rng.integers(7, size=count)
        result = native.step(actions)
        assert data_equivalence(result, sync.step(actions), exact=True)
        assert result[0] in native.observation_space
        ended_count += np.sum(has_ended := result[2] | result[3])
        if mode is AutoresetMode.DISABLED and has_ended.any():
            with pytest.raises(gymnasium.error.ResetNeeded):
                native.step(actions)
            resets = [env.reset(options={"reset_mask": has_ended}) for env in (native, sync)]
            assert data_equivalence(*resets, exact=True)
        if step % 30 == 0:
            for name in ("game_seed", "action_masks", "render_mode"):
                assert data_equivalence(native.call(name), sync.call(name), exact=True)
    assert ended_count > 20


def collect_game_seeds(envs, step_count):
    """Return the game seeds [step, env] of a vector environment whose episodes last one step."""
    return np.array([envs.step([0] * envs.num_envs) and envs.game_seeds for _ in range(step_count)])


def make_one_step_envs():
    return gymnasium.make_vec("Drop7-v0", 8, max_episode_steps=1, autoreset_mode="SAME_STEP")


def test_vector_envs_with_adjacent_seeds_share_only_their_first_games():
    envs, later_seeds = make_one_step_envs(), []
    for seed in (1, 2, 1):
        envs.reset(seed=seed)
        assert envs.game_seeds.tolist() == list(range(seed, seed + 8))
        later_seeds.append(collect_game_seeds(envs, 20))
    assert len(np.unique(later_seeds[:2])) == 2 * 8 * 20
    assert np.array_equal(later_seeds[0], later_seeds[2])


def test_assigned_generator_determines_the_later_games():
    env, envs, results = gymnasium.make("Drop7-v0"), make_one_step_envs(), []
    for reset_seed, generator_seed in (1, 5), (2, 5), (1, 6):
        for target in (env, envs):
            target.reset(seed=reset_seed)
            target.np_random = np.random.default_rng(generator_seed)
        single_seeds = [env.reset() and env.unwrapped.game_seed for _ in range(3)]
        results.append([*single_seeds, *collect_game_seeds(envs, 3).ravel()])
    assert results[0] == results[1] and not set(results[0]) & set(results[2])


def test_reset_to_a_position_continues_with_the_seeded_discs():
    env = gymnasium.make("Drop7-v0", ruleset="normal")
    observation, _ = env.reset(seed=3, options={"position": POSITION})
    for value in (str(POSITION), observation, "...5.../..469../8888888 next=8 rise=2 level=27", POSITION):
        assert data_equivalence(env.reset(seed=3, options={"position": value})[0], observation, exact=True)
        assert env.unwrapped.position == POSITION
    _, reward, *_ = env.step(0)
    expected = drop7.simulate_batch([POSITION], 0, seeds=3)
    assert (reward, env.unwrapped.position) == (expected.points[0], expected.positions[0])
    env.reset(seed=3)
    assert env.unwrapped.position == drop7.Game(3, "normal").position


def test_vector_env_resets_to_a_batch_of_positions():
    envs = gymnasium.make_vec("Drop7-v0", 70, ruleset="normal")
    observations, _ = envs.reset(seed=0)
    positions = envs.positions
    assert envs.call("position")[69] == positions[69] == drop7.Game(69, "normal").position
    for value in (positions, list(positions), list(map(str, positions)), observations):
        envs.reset(options={"positions": value})
        assert envs.positions == positions
    envs.reset(options={"position": POSITION, "reset_mask": np.arange(70) == 65})
    assert list(envs.positions) == [*positions[:65], POSITION, *positions[66:]]


def test_positions_stay_playable_across_episode_ends():
    envs, policy, scores = gymnasium.make_vec("Drop7-v0", 3), drop7.policy("center"), {}
    envs.reset(seed=0)
    while len(scores) < 6:
        *_, terminated, _, infos = envs.step([policy.decide(position).column for position in envs.positions])
        scores |= dict(zip(envs.game_seeds[terminated].tolist(), infos["score"][terminated], strict=True))
    assert list(scores.values()) == drop7.play_games(policy, list(scores), 1).scores.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"postion": POSITION}, "did you mean 'position'"),
        ({"board": "8888888"}, "unknown reset option 'board'"),
        ({"position": POSITION}, "the environment plays hardcore"),
        ({"position": "8888888"}, "needs board, next and rise"),
        ({"position": 5}, "expected a Position"),
        ({"position": ["8888888 next=1 rise=5"] * 3}, "one position, got 3|2 games but 3 positions"),
        ("position", "options must be a dictionary"),
    ],
)
def test_invalid_reset_option_is_rejected(options, message):
    for env in (gymnasium.make("Drop7-v0").unwrapped, gymnasium.make_vec("Drop7-v0", 2)):
        with pytest.raises(drop7.InputError, match=message):
            env.reset(options=options)


def test_deep_copy_is_independent():
    env = gymnasium.make("Drop7-v0")
    env.reset(seed=2)
    duplicate = copy.deepcopy(env)
    first = [env.step(column) for column in range(7)]
    assert data_equivalence(first, [duplicate.step(column) for column in range(7)], exact=True)


def test_rendering():
    text, image = (gymnasium.make("Drop7-v0", render_mode=mode) for mode in ("ansi", "rgb_array"))
    text.reset(seed=1), image.reset(seed=1)
    assert text.render().splitlines()[-1] == "# # # # # # #"
    before = image.render()
    image.step(0)
    assert before.shape == (256, 224, 3)
    assert not np.array_equal(before, image.render())


@pytest.mark.parametrize("action", [7, -1, 2.0, "3", None])
def test_invalid_action_is_rejected(action):
    env = gymnasium.make("Drop7-v0", disable_env_checker=True)
    env.reset(seed=0)
    with pytest.raises(drop7.InputError, match="column from 0 to 6"):
        env.step(action)
    vector = gymnasium.make_vec("Drop7-v0", 2)
    vector.reset(seed=0)
    with pytest.raises(drop7.InputError, match="columns from 0 to 6"):
        vector.step([action, action])

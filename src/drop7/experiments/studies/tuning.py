"""Search over a policy's keys with Optuna's tree-structured Parzen estimator, under a limit on time."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
lazy import optuna

from drop7.errors import InputError, format_truncated
from drop7.experiments.studies.config import Part, prefix_errors
from drop7.experiments.studies.grid import apply_settings
from drop7.experiments.studies.schema import RangeTable, TuneTable
from drop7.extras import require_extra
from drop7.planners.base import Policy
from drop7.results.comparison import Comparison
from drop7.results.store.study_index import FAILED, FEASIBLE, INVALID, TOO_SLOW, UNFINISHED, Trial

_MAX_VIOLATION = 1e3  # the constraint value of a trial that is invalid or has failed games
_MIN_PILOT_MS = 50  # a shorter pilot measures cold caches, so it prunes nothing


class TrialPlayer(Protocol):
    """Plays one policy on a part's selection seeds."""

    def play_pilot(self, spec: str, game_count: int, max_moves: int) -> Comparison:
        """Play the first `game_count` games of `spec` up to `max_moves`, without saving them."""

    def play_trial(self, spec: str, number: int) -> Comparison:
        """Play or continue the run of the trial `number`."""


class Tuner:
    """Construction validates every bound and choice of `search`, with `parse_policy` from a spec to a policy."""

    def __init__(self, part: Part, search: TuneTable, parse_policy: Callable[[str], Policy]) -> None:
        require_extra("tuning", "optuna")
        self._part, self._search, self._parse_policy = part, search, parse_policy
        bounds = {name: _list_bounds(axis) for name, axis in search.keys.items()}
        self._first_settings = {name: values[0] for name, values in bounds.items()}
        self.policies = []  # one for each bound and choice
        for name, values in bounds.items():
            for value in values:
                with prefix_errors(f"{name} = {format_truncated(value)}"):
                    self.policies.append(self._build_policy(name, value))
        self._distributions = {
            name: self._build_distribution(name, axis) for name, axis in search.keys.items()
        }

    def run_trials(self, trials: list[Trial], player: TrialPlayer, save: Callable[[], None]) -> None:
        """Complete `trials` in place, and call `save` whenever the list has changed.

        Saved trials keep their settings. Each new one is sampled with a seed of its own from all earlier results,
        so a resumed search tries the points of an uninterrupted one.
        """
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction="maximize")
        optuna.logging.set_verbosity(verbosity)
        for index in range(self._search.trials):
            if index == len(trials):
                trials.append(self._screen_trial(self._sample_trial(study, index + 1), trials, player))
                save()
            if (trial := self._evaluate_trial(trials[index], trials[:index], player)) != trials[index]:
                trials[index] = trial
                save()
            study.add_trial(
                optuna.trial.create_trial(
                    params=trial.settings,
                    distributions=self._distributions,
                    value=trial.mean_score or 0.0,
                    constraints={"time": self._compute_violation(trial)},
                )
            )

    def _build_policy(self, name: str, value: Any) -> Policy:
        return self._parse_policy(apply_settings(self._search.policy, self._first_settings | {name: value}))

    def _build_distribution(self, name: str, axis: RangeTable | list[Any]) -> Any:
        """A range has the type of its key, which is float if the key accepts a fraction."""
        if isinstance(axis, list):
            return optuna.distributions.CategoricalDistribution(axis)
        step_count = (axis.high - axis.low) / (axis.step or axis.high - axis.low)
        if abs(step_count - round(step_count)) > 1e-9:
            raise InputError(f"{name}: step must divide high - low, got {axis.step:g}")
        try:
            self._build_policy(name, axis.low + min(axis.high - axis.low, 1) / math.pi)
        except InputError:
            if not (axis.step or 1.0).is_integer():
                raise InputError(f"{name}: step must be an integer, got {axis.step:g}") from None
            return optuna.distributions.IntDistribution(
                int(axis.low), int(axis.high), axis.log, int(axis.step or 1)
            )
        return optuna.distributions.FloatDistribution(axis.low, axis.high, axis.log, axis.step)

    def _sample_trial(self, study: Any, number: int) -> Trial:
        seed = int(np.random.SeedSequence([self._search.sampler_seed, number]).generate_state(1)[0])
        study.sampler = optuna.samplers.TPESampler(seed=seed)
        proposal = study.ask(self._distributions)
        # The proposal is discarded, and `run_trials` adds the rounded point instead.
        study.tell(proposal, state=optuna.trial.TrialState.FAIL, skip_if_finished=True)
        settings = {
            name: _round_setting(value, self._search.keys[name]) for name, value in proposal.params.items()
        }
        return Trial(
            number=number,
            spec=apply_settings(self._search.policy, settings),
            settings=settings,
            status=UNFINISHED,
        )

    def _screen_trial(self, trial: Trial, earlier: Sequence[Trial], player: TrialPlayer) -> Trial:
        """Prune `trial` if its keys conflict, or if a short pilot is far over the time limit."""
        try:
            self._parse_policy(trial.spec)
        except InputError:
            return dataclasses.replace(trial, status=INVALID)
        limit = self._search.max_ms_per_decision
        if limit is None or any(other.spec == trial.spec for other in earlier):
            return trial
        game_count, max_moves = len(self._part.seeds), self._part.max_moves
        # Each pilot has its games, its move limit, and the multiple of `limit` at which it prunes the trial.
        pilots = (min(game_count, 8), 1, 20), (game_count // 8, max_moves, 2)
        for pilot_games, pilot_moves, max_ratio in pilots:
            if pilot_games:
                (summary,) = player.play_pilot(trial.spec, pilot_games, pilot_moves).policies
                milliseconds = summary.ms_per_decision
                if (
                    milliseconds > max_ratio * limit
                    and milliseconds * summary.mean_moves * pilot_games > _MIN_PILOT_MS
                ):
                    return dataclasses.replace(trial, status=TOO_SLOW, ms_per_decision=milliseconds)
        return trial

    def _evaluate_trial(self, trial: Trial, earlier: Sequence[Trial], player: TrialPlayer) -> Trial:
        """A saved trial is evaluated too, which verifies its run and extends it to the part's games."""
        if duplicate := next((other for other in earlier if other.spec == trial.spec), None):
            return dataclasses.replace(duplicate, number=trial.number, failed=0, run_id="")
        if trial.status != UNFINISHED and trial.mean_score is None:
            return trial
        comparison = player.play_trial(trial.spec, trial.number)
        limit = self._search.max_ms_per_decision or math.inf
        (summary,) = comparison.policies
        return dataclasses.replace(
            trial,
            status=FAILED if summary.failed else TOO_SLOW if summary.ms_per_decision > limit else FEASIBLE,
            mean_score=summary.adjusted_score or summary.mean_score,
            ms_per_decision=summary.ms_per_decision,
            failed=summary.failed,
            run_id=comparison.manifest.run_id,
        )

    def _compute_violation(self, trial: Trial) -> float:
        if trial.status == TOO_SLOW and trial.ms_per_decision and self._search.max_ms_per_decision:
            return math.log(trial.ms_per_decision / self._search.max_ms_per_decision)
        return 0.0 if trial.status == FEASIBLE else _MAX_VIOLATION


def _list_bounds(axis: RangeTable | list[Any]) -> list[Any]:
    if isinstance(axis, list):
        return axis
    return [
        int(bound) if bound.is_integer() and abs(bound) < 2**63 else bound for bound in (axis.low, axis.high)
    ]


def _round_setting(value: Any, axis: RangeTable | list[Any]) -> Any:
    """Shorten a sampled float for its spec: to four significant digits of the range, or to its step."""
    if isinstance(axis, list) or isinstance(value, int):
        return value
    scale = value if axis.log else axis.high - axis.low
    digits = (12 if axis.step else 3) - math.floor(math.log10(scale))
    return min(max(round(value, digits), axis.low), axis.high)

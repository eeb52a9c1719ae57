"""Selection of a champion, and the gates that it must pass before the held-out seeds are played."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

import numpy as np

from drop7.results.accumulator import adjust_scores
from drop7.results.games import Games
from drop7.specs import Spec, float_field, integer_field


@dataclass(frozen=True, kw_only=True)
class Gates(Spec):
    """Thresholds for a champion; unset ones do not apply. Throughput is numbered discs cleared per move."""

    name: ClassVar[str] = "gates"

    min_score: float | None = float_field(None, 0, 1e15, "the champion's mean score")
    min_throughput_ratio: float | None = float_field(None, 0, 100, "its throughput over the baseline's")
    min_fold_share: float | None = float_field(None, 0, 1, "the fraction of leave-one-out folds that it wins")
    max_censored: int | None = integer_field(None, 0, 2**32, "games of the two that reach the move cap")


@dataclass(frozen=True)
class Check:
    """The outcome of one gate."""

    name: str
    value: float
    needs: str  # the threshold, in words
    passed: bool

    def __str__(self) -> str:
        formatted_value = f"{self.value:.3f}" if "ratio" in self.name else f"{self.value:,.0f}"
        return f"{self.name}: {formatted_value}, needs {self.needs}: {'passed' if self.passed else 'failed'}"


@dataclass(frozen=True)
class Selection:
    """A champion and its gates. A fold is the selection block with one game left out."""

    champion: str
    folds: int
    folds_selected: int  # in which the champion is selected again
    folds_won_on_score: int
    folds_won_on_throughput: int
    gates: list[Check]

    @property
    def passed(self) -> bool:
        """Whether the champion passed every gate."""
        return all(gate.passed for gate in self.gates)


def select_champion(baseline: Games, candidates: Mapping[str, Games], gates: Gates) -> Selection:
    """Select the highest mean score. Ties go to the higher throughput, then to the earlier of `candidates`."""
    name = max(
        candidates,
        key=lambda key: (adjust_scores(candidates[key]).sum(), _compute_throughput(candidates[key])),
    )
    champion, fold_count = candidates[name], len(baseline) if len(baseline) > 1 else 0

    def compute_fold_totals(games: Games) -> tuple[np.ndarray, np.ndarray]:
        arrays = adjust_scores(games), games.clears, games.moves
        scores, clears, moves = ((array.sum() - array)[:fold_count] for array in arrays)
        return scores, clears / np.maximum(moves, 1)

    scores, throughputs = compute_fold_totals(champion)
    is_selected, precedes_champion = np.ones(fold_count, bool), True
    for games in candidates.values():
        precedes_champion &= games is not champion
        rival_scores, rival_throughputs = compute_fold_totals(games)
        wins_tie = throughputs > rival_throughputs if precedes_champion else throughputs >= rival_throughputs
        is_selected &= (scores > rival_scores) | ((scores == rival_scores) & wins_tie)

    baseline_scores, baseline_throughputs = compute_fold_totals(baseline)
    score_wins = int(np.sum(scores > baseline_scores))
    throughput_wins = int(np.sum(throughputs >= (gates.min_throughput_ratio or 1) * baseline_throughputs))
    checks = []
    if gates.min_score is not None:
        mean = float(adjust_scores(champion).mean())
        checks.append(Check("mean score", mean, f"{gates.min_score:,.0f} or more", mean >= gates.min_score))
    checks += _check_throughput_and_censoring(baseline, champion, gates)
    if gates.min_fold_share is not None:
        min_wins = ceil(round(gates.min_fold_share * len(baseline), 9))
        wins = {"score": score_wins} | (
            {} if gates.min_throughput_ratio is None else {"throughput": throughput_wins}
        )
        checks += [
            Check(f"folds won on {metric}", count, f"{min_wins:,} or more", count >= min_wins)
            for metric, count in wins.items()
        ]
    return Selection(name, fold_count, int(is_selected.sum()), score_wins, throughput_wins, checks)


def check_qualification(baseline: Games, champion: Games, gates: Gates) -> list[Check]:
    """Return the checks of a champion's held-out games."""
    lead = float(np.mean(adjust_scores(champion) - adjust_scores(baseline)))
    lead_check = Check("lead in mean score", lead, "more than 0", lead > 0)
    return [lead_check, *_check_throughput_and_censoring(baseline, champion, gates)]


def _check_throughput_and_censoring(baseline: Games, champion: Games, gates: Gates) -> Iterator[Check]:
    if (min_ratio := gates.min_throughput_ratio) is not None:
        throughput, reference = _compute_throughput(champion), _compute_throughput(baseline)
        ratio = throughput / max(reference, 1e-9)
        yield Check("throughput ratio", ratio, f"{min_ratio:g} or more", throughput >= min_ratio * reference)
    if (max_censored := gates.max_censored) is not None:
        censored = int(baseline.censored.sum() + champion.censored.sum())
        yield Check("censored games", censored, f"at most {max_censored:,}", censored <= max_censored)


def _compute_throughput(games: Games) -> float:
    return int(games.clears.sum()) / max(int(games.moves.sum()), 1)

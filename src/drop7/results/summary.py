"""The statistics of a comparison, and the sentences that qualify them."""

from collections.abc import Sequence
from dataclasses import dataclass

from drop7.results.manifest import Manifest
from drop7.results.seeds import RESERVED_TEST_SEEDS, format_seed, ranges_overlap
from drop7.results.statistics import BETTER, MIN_GAMES, UNDECIDED, WORSE


@dataclass
class FailureGroup:
    """The games of one policy that failed with the same cause."""

    cause: str
    games: int
    first_seed: int
    first_position: str
    first_message: str  # the cause and the position


@dataclass(frozen=True, kw_only=True)
class PolicySummary:
    """One policy's statistics. Those that too few games cannot determine are None."""

    policy: str  # the spec as written
    label: str  # equal to `policy` unless the run has labels
    games: int
    mean_score: float
    se: float | None
    low: float | None  # the 95% interval of this mean alone
    high: float | None
    lower_bound: bool  # whether games were censored or failed, which makes the mean an underestimate
    median_score: float
    quantiles: dict[str, float]  # of the scores, by percentile
    mean_moves: float
    clears_per_move: float
    reveals_per_move: float
    longest_chain: int
    mean_longest_chain: float
    work_per_move: float
    mean_depth: float
    incomplete: int  # searches truncated by a work or time limit
    censored: int
    failed: int
    failures: list[FailureGroup]
    ms_per_decision: float
    adjusted_score: float | None = None  # the adjusted fields are set if luck was measured
    adjusted_se: float | None = None
    adjusted_low: float | None = None
    adjusted_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One policy's paired differences from the first. A comparison's intervals hold simultaneously."""

    policy: str
    against: str
    mean: float
    se: float | None
    low: float | None
    high: float | None
    median: float
    wins: int
    ties: int
    losses: int
    verdict: str  # BETTER, WORSE, UNDECIDED or WITHHELD
    sentence: str  # the verdict in words
    gain: float
    games_needed: int | None  # for a new run to detect `gain` with a power of 80%
    adjusted_mean: float | None = None  # set if luck was measured; the verdict then uses the adjusted fields
    adjusted_se: float | None = None
    adjusted_low: float | None = None
    adjusted_high: float | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary:
    """The statistics of the first `played` games of each policy. Both lists are empty if that is 0."""

    manifest: Manifest
    played: int
    policies: list[PolicySummary]
    differences: list[Difference]

    @property
    def complete(self) -> bool:
        """Whether the run is finished."""
        return self.manifest.is_complete(self.played)

    @property
    def sequential(self) -> bool:
        """Whether the differences' intervals are a confidence sequence, valid under interim analyses."""
        return self.manifest.is_sequential(self.played)

    @property
    def failed(self) -> int:
        """The number of games, over all policies, in which a policy failed."""
        return sum(policy.failed for policy in self.policies)

    @property
    def command(self) -> str:
        """The command that reproduces these statistics, or finishes the run."""
        return self.manifest.format_command(self.played)

    def describe_conditions(self) -> list[str]:
        """Return one sentence for the games and one for the rules."""
        manifest, rules = self.manifest, self.manifest.rules
        count = f"{self.played:,}" + ("" if self.complete else f" of {manifest.games:,}")
        plural = "s" * (count != "1")
        if manifest.rounds:
            games = (
                f"{count} scripted round{plural}: {'the gauntlets' if manifest.gauntlets else 'from files'}"
            )
        else:
            seeds = manifest.seeds[: self.played or None]
            span = " to ".join(format_seed(seed) for seed in dict.fromkeys([seeds[0], seeds[-1]]))
            games = f"{count} game{plural}{' each' * (len(manifest.policies) > 1)}"
            games += f", on seed{'s' * (len(seeds) > 1)} {span}"
            if any(ranges_overlap(seeds, reserved) for reserved in RESERVED_TEST_SEEDS):
                games += ", which drop7-bench seals"
        ruleset_id = rules.with_bonus(type(rules)().level_bonus).id
        return [
            f"{games}.",
            f"Rules: {ruleset_id}, {rules.level_bonus:,} points a rise, at most {manifest.max_moves:,} moves.",
        ]

    def get_warnings(self) -> list[str]:
        """Return the sentences that a reader needs to interpret the statistics, failures included."""
        return [*self.list_notes(), *self.describe_failures()]

    def list_notes(self) -> list[str]:
        """Return the notes on lower bounds, truncated searches, intervals and luck."""
        manifest, count, notes = self.manifest, len(self.differences), []
        if any(policy.lower_bound for policy in self.policies):
            notes.append("≥ marks a lower bound: censored and failed games count with their score so far.")
        notes += [
            f"A work or time limit truncated {policy.incomplete:,} of {policy.label}'s searches."
            for policy in self.policies
            if policy.incomplete
        ]
        if count > 1:
            notes.append(f"The {count} differences' intervals are widened so that all hold at once.")
        if count and self.sequential:
            is_repeated = self.complete and not manifest.sequential
            subject = "This run has shown a verdict before, so its" if is_repeated else "The"
            notes.append(f"{subject} differences' intervals allow for interim analyses.")
        if not manifest.luck:
            return notes
        labels = [policy.label for policy in self.policies]
        tables: dict[str, Sequence[PolicySummary | Difference]] = {
            "mean": self.policies,
            "difference": self.differences,
        }
        for statistic, rows in tables.items():
            pairs = zip(labels[len(labels) - len(rows) :], rows, strict=True)
            if unadjusted := [label for label, row in pairs if row.adjusted_se == row.se]:
                notes.append(
                    f"Luck explains too little to adjust the {statistic} of {', '.join(unadjusted)}."
                )
        if count:
            notes.append("Verdicts use the luck-adjusted differences.")
        return notes + [
            f"The raw interval of {policy.label} excludes 0, but the narrower adjusted one does not."
            for policy, row in zip(self.policies[1:], self.differences, strict=True)
            if row.verdict == UNDECIDED and self.played >= MIN_GAMES and (row.low or 0) * (row.high or 0) > 0
        ]

    def describe_failures(self) -> list[str]:
        """Return one sentence for each policy and cause of failure."""
        return [
            f"{policy.label} failed in {group.games:,} game{'s' * (group.games != 1)}: {group.cause};"
            f" first in {self.manifest.describe_game(group.first_seed)}"
            + (f", at {group.first_position}" if group.first_position else "")
            for policy in self.policies
            for group in policy.failures
        ]

    def describe_margin(self, difference: Difference) -> str:
        """Return the size of a decided `difference` as a sentence, and otherwise an empty string."""
        if difference.verdict not in (BETTER, WORSE):
            return ""
        margin = abs(difference.adjusted_mean or difference.mean)
        baseline = self.policies[0].adjusted_score or self.policies[0].mean_score
        return f"By {margin:,.0f} points a game" + (
            f", or {margin / baseline:,.1%}." if baseline > 0 else "."
        )

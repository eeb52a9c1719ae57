"""Paired comparison of policies, with saving, resumption and sequential stopping."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from typing import Any

from drop7.errors import InputError
from drop7.experiments.experiment import Experiment, resolve_policies, runs_user_code
from drop7.experiments.resume import find_replay_mismatch, retry_failed_games
from drop7.extras import require_extra
from drop7.fileio.paths import FilePath, expand_user_path
from drop7.formats.rounds import Round
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.results.accumulator import DEFAULT_GAIN, ComparisonAccumulator, resolve_gain
from drop7.results.comparison import Comparison
from drop7.results.games import PairedGames, join_blocks, slice_block
from drop7.results.manifest import Manifest
from drop7.results.seeds import DEFAULT_MAX_MOVES, FRESH, FRESH_STARTS, make_seed_range, validate_max_moves
from drop7.results.statistics import MIN_GAMES
from drop7.results.store.autosave import AutosaveWriter
from drop7.results.store.reader import SavedRun, is_run
from drop7.results.store.writer import RunWriter
from drop7.runners.pool import GamePool, ThreadGamePool, iterate_gathered_games, iterate_paired_games
from drop7.runners.scripted import get_max_round_moves, validate_rounds
from drop7.runtime.signals import defer_interrupts
from drop7.runtime.thread_pool import resolve_worker_count
from drop7.specs import Access
lazy from drop7.experiments.cluster.client import Cluster

DEFAULT_GAMES, DEFAULT_SEQUENTIAL_GAMES = 100, 10_000


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `compare`. `comparison` holds the statistics so far."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__()
        self.comparison = comparison


def compare(
    *policies: Any,
    labels: Sequence[str] = (),
    games: int | None = None,
    seed: int | str = 0,
    rounds: Iterable[Round] | None = None,
    ruleset: Ruleset | str = HARDCORE,
    level_bonus: int | None = None,
    max_moves: int | None = None,
    luck: bool = False,
    until_decided: bool = False,
    sequential: bool = False,
    gain: float | str = DEFAULT_GAIN,
    workers: int | None = None,
    scheduler: str | None = None,
    out: FilePath | None = None,
    autosave: bool = False,
    retry_failed: bool = False,
    recheck: bool = True,
    keep_games: bool = True,
    access: Access = Access.CODE,
    progress: Callable[[int, int, bool], None] = lambda played, games, from_disk: None,
    notify: Callable[[str], None] = lambda message: None,
) -> Comparison:
    """Play every policy on the same games, and compare each with the first.

    Args:
        *policies: Specs, policies or functions; or one list of them.
        labels: A name for each policy, for tables and charts.
        games: Games for each policy. The default is 100, or at most 10,000 with `until_decided`.
        seed: The first of consecutive seeds, or `fresh` to draw one.
        rounds: Scripted rounds to play instead of seeded games.
        ruleset: A ruleset or its spec.
        level_bonus: Points for a rise, instead of the ruleset's.
        max_moves: The move at which a live game is censored. The default is 2,000.
        luck: Whether to also adjust the scores by a control variate, and base the verdicts on those.
        until_decided: Whether to stop once a confidence sequence has decided every difference.
        sequential: Whether to use that confidence sequence without stopping.
        gain: The difference for `games_needed`: points, or a percentage of the first mean such as `5%`.
        workers: The number of threads. The default is all cores.
        scheduler: The address of a Dask scheduler to play on, instead of `workers`.
        out: The directory in which to save the run, or to continue it.
        autosave: Whether a run without `out` saves itself after a minute.
        retry_failed: Whether to play the failed games of a saved run again.
        recheck: Whether a saved run continues only if a sample of its games is reproduced.
        keep_games: Whether the result holds the games. Without them, memory is constant.
        access: The trust in `policies`' specs.
        progress: Called with the games played, the total, and whether they came from disk.
        notify: Called with messages for the user.

    Returns:
        The statistics and verdicts. A policy's failures are counted there, not raised.

    Raises:
        InputError: An argument is invalid, or `out` holds a run that this one cannot continue.
        KeyboardInterrupt: Ctrl-C. Its attribute `comparison` holds the statistics so far.
    """
    specs = policies[0] if len(policies) == 1 and isinstance(policies[0], list | tuple) else policies
    names, resolved, rules = resolve_policies(
        specs, resolve_ruleset(ruleset).with_bonus(level_bonus), level_bonus, access
    )
    directory = None if out is None else expand_user_path(out)
    scripted: tuple[Round, ...] = ()
    if rounds is None:
        if seed == FRESH and directory and is_run(directory):
            saved_seed = SavedRun(directory, for_writing=True).manifest.first_seed
            seed = saved_seed if saved_seed in FRESH_STARTS else FRESH
        default_games = DEFAULT_SEQUENTIAL_GAMES if until_decided else DEFAULT_GAMES
        seeds = make_seed_range(seed, default_games if games is None else games)
        max_moves = validate_max_moves(DEFAULT_MAX_MOVES if max_moves is None else max_moves)
    else:
        if (games, seed, max_moves, until_decided) != (None, 0, None, False):
            raise InputError("scripted rounds take no games, seed, max_moves or until_decided")
        if rules.name != "hardcore":
            raise InputError(f"scripted rounds are Hardcore games, not {rules.name}")
        scripted = validate_rounds(rounds)
        seeds, max_moves = range(len(scripted)), get_max_round_moves(scripted)
    experiment = Experiment(names, resolved, rules, max_moves, seeds, scripted, bool(luck))
    if until_decided and len(resolved) < 2:
        raise InputError("until_decided takes at least two policies")
    if scheduler is not None and workers is not None:
        raise InputError("a scheduler has its own workers, so give either scheduler or workers")
    resolve_gain(gain, 1)
    resolve_worker_count(workers)

    manifest, writer = experiment.build_manifest(bool(until_decided), bool(sequential), labels), None
    if directory:
        writer = RunWriter(directory, manifest, scripted)
        writer.find_continuable_run()  # so that a rejection does not wait for compilation
    elif autosave:
        # User code may depend on what no digest covers, so its finished run is never reused.
        writer = AutosaveWriter(
            manifest, scripted, notify, retry_failed or not any(map(runs_user_code, resolved))
        )
    run = _ComparisonRun(experiment, manifest, writer, keep_games, progress)
    try:
        with closing(_open_pool(experiment, workers, scheduler, notify)) as pool:
            run.play(pool, retry_failed, recheck, notify)
    except KeyboardInterrupt:
        raise Interrupted(run.build_comparison(gain)) from None
    return run.build_comparison(gain)


def iterate_interim_sizes(min_size: int) -> Iterator[int]:
    """Yield the game counts from `min_size` at which `until_decided` may stop. They are independent of workers."""
    size = MIN_GAMES
    while True:
        if size >= min_size:
            yield size
        size += 1 + size // 16


def _open_pool(
    experiment: Experiment, workers: int | None, scheduler: str | None, notify: Callable[[str], None]
) -> GamePool:
    if scheduler is None:
        return ThreadGamePool(experiment.list_runner_factories(), workers)
    require_extra("cluster", "distributed")
    return Cluster(scheduler, experiment, notify)


class _ComparisonRun:
    """Consumes blocks of games in the order of their seeds: first from disk, then from the pool."""

    def __init__(
        self,
        experiment: Experiment,
        manifest: Manifest,
        writer: RunWriter | None,
        keep_games: bool,
        progress: Callable[[int, int, bool], None],
    ) -> None:
        self._experiment, self._manifest, self._writer = experiment, manifest, writer
        self._keep_games, self._progress = keep_games, progress
        self._accumulator = ComparisonAccumulator(len(experiment.policies))
        self._kept_blocks: list[PairedGames] = []
        self._is_finished = False

    def play(self, pool: GamePool, retry_failed: bool, recheck: bool, notify: Callable[[str], None]) -> None:
        writer, game_count = self._writer, self._manifest.games

        def find_mismatch(saved: SavedRun) -> str | None:
            adds_games = retry_failed or saved.played < game_count
            return (
                find_replay_mismatch(saved, self._manifest, self._experiment, pool, adds_games)
                if recheck
                else None
            )

        with closing(writer) if writer else nullcontext():
            if writer:
                writer.open(find_mismatch)
                if writer.saved and writer.saved.played:
                    notify(f"Found {writer.saved.played:,} games of each policy in {writer.directory}")
                    self._consume_saved_games(writer, writer.saved, pool if retry_failed else None)
            self._progress(self._accumulator.played, game_count, True)
            self._play_new_games(pool)
            with defer_interrupts():
                if writer:
                    writer.record_interim_analysis(self._accumulator.played)
                self._is_finished = True

    def build_comparison(self, gain: float | str) -> Comparison:
        stored = self._writer.manifest if self._writer else self._manifest
        looks = sorted({*stored.looks, *[self._accumulator.played] * self._is_finished})
        manifest = dataclasses.replace(
            self._manifest,
            sequential=stored.sequential,
            looks=looks,
            labels=stored.labels,
            run_id=stored.run_id,
        )
        return dataclasses.replace(
            self._accumulator.build_comparison(manifest, gain),
            games=join_blocks(self._kept_blocks),
            directory=self._writer.get_saved_directory() if self._writer else None,
        )

    def _consume_saved_games(self, writer: RunWriter, saved: SavedRun, retry_pool: GamePool | None) -> None:
        for start, block in zip(saved.segment_starts, saved.blocks(), strict=True):
            if start >= self._manifest.games:
                break
            if retry_pool and any(games.failures for games in block):
                block = tuple(
                    retry_failed_games(games, index, retry_pool) for index, games in enumerate(block)
                )
                writer.replace_segment(start, block)
            self._consume_block(slice_block(block, 0, self._manifest.games - start), from_disk=True)

    def _play_new_games(self, pool: GamePool) -> None:
        experiment, accumulator = self._experiment, self._accumulator
        interim_sizes = (
            iterate_interim_sizes(accumulator.played) if self._manifest.until_decided else iter(())
        )
        interim_size = next(interim_sizes, len(experiment.seeds) + 1)

        def should_stop() -> bool:
            nonlocal interim_size
            if accumulator.played < interim_size:
                return False
            interim_size = next(interim_sizes)
            return accumulator.are_all_decided()

        if should_stop():
            return
        chunks = experiment.iterate_chunks(accumulator.played, pool.worker_count)
        seeds, policies = experiment.seeds[accumulator.played :], experiment.policies
        gathered_blocks = iterate_gathered_games(
            pool, policies, experiment.rules, seeds, experiment.max_moves
        )
        for block in gathered_blocks or iterate_paired_games(pool, len(policies), chunks):
            offset = accumulator.played
            while (start := accumulator.played - offset) < len(block[0]):
                self._consume_block(slice_block(block, start, interim_size - offset), from_disk=False)
                if should_stop():
                    return

    def _consume_block(self, block: PairedGames, from_disk: bool) -> None:
        with defer_interrupts():  # a block is counted and saved entirely or not at all
            self._accumulator.add(block)
            self._kept_blocks += [block] * self._keep_games
            if self._writer and not from_disk:
                self._writer.add(block)
        self._progress(self._accumulator.played, self._manifest.games, from_disk)

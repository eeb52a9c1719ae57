"""What a client sends to the workers, and the checks that a worker would play the same games."""

import dataclasses
import io
import os
import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from drop7.errors import InputError, format_truncated
from drop7.experiments.experiment import Experiment, compute_file_digest, runs_user_code
from drop7.external.python.loading import format_error
from drop7.external.python.spec import FunctionSpec
from drop7.game.game import Game
from drop7.network.weights import DEFAULT_WEIGHTS_PATH, get_weights_path, load_weights
from drop7.runners.pool import play_games
from drop7.specs import Spec

_MAX_SAMPLE_COST = 1e8  # of a policy whose decision is sampled: about two seconds at worst
_SAMPLE_GAME_COUNT = 16

_imported_digests: dict[str, str] = {}  # by path; Python keeps using a module after its file has changed


@dataclass(frozen=True)
class RequiredFile:
    """A file that a worker must have: at `path`, or else at `relative_path` from its working directory."""

    path: str
    relative_path: str
    digest: str

    def find_mismatch(self) -> str | None:
        """Return a predicate that says how this machine's file differs, or None."""
        path = Path(self.path if Path(self.path).is_file() else self.relative_path)
        if not path.is_file() or compute_file_digest(path) != self.digest:
            return f"lacks {format_truncated(self.path, 200)}, or has a different one"
        if path.suffix == ".py" and _imported_digests.setdefault(self.path, self.digest) != self.digest:
            return f"has imported an earlier {format_truncated(self.path, 200)}; restart it"
        return None


@dataclass(frozen=True)
class Requirements:
    """The identity of an experiment, which every worker must match.

    Attributes:
        experiment: The pickled experiment, which is loaded only after `files` are verified.
        revisions: Its behaviour revisions.
        shipped_weights: The digests of the package's weights, by file name.
        files: User modules, their data, and engines.
    """

    experiment: bytes
    revisions: dict[str, int]
    shipped_weights: dict[str, str]
    files: list[RequiredFile]

    def find_mismatch(self) -> str | None:
        """Return a predicate that says how this machine differs from the client, or None."""
        if _compute_shipped_digests() != self.shipped_weights:
            return "has different shipped weights; install the same version there"
        for file in self.files:
            if mismatch := file.find_mismatch():
                return mismatch
        try:
            revisions = pickle.loads(self.experiment).list_revisions()
        except Exception as error:
            return f"cannot load the policies ({format_error(error)})"
        for name, revision in self.revisions.items():
            if revisions.get(name) != revision:
                return (
                    f"has different Drop7 lab code (revision {revisions.get(name)} of {name}, not {revision});"
                    " install the same version there, and restart it"
                )
        return None


@dataclass(frozen=True)
class ExperimentPayload:
    """All that a worker needs to play.

    Attributes:
        requirements: The experiment and its identity.
        weights: The contents of the user's weights files, by their paths in the specs.
        behaviour: The client's `sample_behaviour`.
    """

    requirements: Requirements
    weights: dict[str, bytes]
    behaviour: list[Any]

    def load_experiment(self, directory: Path) -> Experiment:
        """Return the experiment, with its weights written to `directory`."""
        paths = {name: directory / f"{index}.safetensors" for index, name in enumerate(self.weights)}
        for name, path in paths.items():
            path.write_bytes(self.weights[name])
        experiment = pickle.loads(self.requirements.experiment)
        policies = tuple(_replace_weights(policy, paths) for policy in experiment.policies)
        return dataclasses.replace(experiment, policies=policies)


def build_payload(experiment: Experiment) -> ExperimentPayload:
    """Return the payload of `experiment`. The user's weights and the file that a Python spec names are included.

    Raises:
        InputError: A policy cannot be pickled, or one of its files is missing or invalid.
    """
    parts = list(experiment.iterate_parts())
    weights = {}
    for name in {path for part in parts if (path := _get_weights_key(part))}:
        load_weights(name)  # so that an error names the user's file, not a worker's copy
        weights[name] = get_weights_path(name).read_bytes()
    files = {file for part in parts for file in part.list_files()}
    files -= {Path(part.source.path) for part in parts if isinstance(part, FunctionSpec) and part.source}
    files -= {*map(get_weights_path, weights), *_list_shipped_weights()}
    required_files = [
        RequiredFile(file.as_posix(), _get_relative_path(file), compute_file_digest(file))
        for file in sorted(files)
    ]
    try:
        pickled = dump_portably(experiment)
    except Exception as error:
        raise InputError(f"a policy cannot be sent to the workers ({error}); put it in a file") from error
    requirements = Requirements(
        pickled, experiment.list_revisions(), _compute_shipped_digests(), required_files
    )
    return ExperimentPayload(requirements, weights, sample_behaviour(experiment))


def sample_behaviour(experiment: Experiment) -> list[Any]:
    """Return the scores of a few random games, and the decision of each cheap built-in policy in one position.

    Results are bit-identical on every CPU, so a difference shows an edit of the package that changed no revision.
    """
    games = play_games("random", range(_SAMPLE_GAME_COUNT), 1, ruleset=experiment.rules)
    columns = games.columns(0).tolist()
    position = Game(0, experiment.rules).play(columns[: len(columns) // 2]).position
    decisions = [
        policy.decide(position)
        for policy in experiment.policies
        if policy.is_reproducible and policy.cost() <= _MAX_SAMPLE_COST and not runs_user_code(policy)
    ]
    return [games.scores.tolist(), *[(decision.column, decision.values) for decision in decisions]]


def dump_portably(value: Any) -> bytes:
    """Return `value` pickled by cloudpickle, in a form that another operating system can load."""
    stream = io.BytesIO()
    _PortablePickler(stream).dump(value)
    return stream.getvalue()


class _PortablePickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # a WindowsPath cannot be instantiated on POSIX, nor the reverse
            return Path, (value.as_posix(),)
        return super().reducer_override(value)


def _get_relative_path(file: Path) -> str:
    try:
        return Path(os.path.relpath(file)).as_posix()
    except ValueError:  # on another Windows drive
        return file.as_posix()


def _list_shipped_weights() -> list[Path]:
    return sorted(DEFAULT_WEIGHTS_PATH.parent.glob("*.safetensors"))


def _compute_shipped_digests() -> dict[str, str]:
    return {path.name: compute_file_digest(path) for path in _list_shipped_weights()}


def _get_weights_key(spec: Spec) -> str | None:
    """Return the key `weights` of a built-in spec, or None if it has none or it is unset."""
    return vars(spec).get("weights") if type(spec).__module__.startswith("drop7.") else None


def _replace_weights(spec: Spec, paths: dict[str, Path]) -> Any:
    changes: dict[str, Any] = {"weights": str(paths[name])} if (name := _get_weights_key(spec)) else {}
    for key, value in vars(spec).items():
        if key in spec.get_parameters() and isinstance(value, Spec):
            replaced = _replace_weights(value, paths)
            changes |= {} if replaced is value else {key: replaced}
    return dataclasses.replace(spec, **changes) if changes else spec

"""Options that several commands share, and the objects that they name."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from humanprior.arrays.values import check_one_model
from humanprior.calibrators.estimator import Estimator, warn_of_unused_opinions
from humanprior.core.errors import InputError
from humanprior.core.findings import STOPS, stop
from humanprior.crowd.intake import intake
from humanprior.crowd.screening import Dropping
from humanprior.data.parts import SCORES as SCORES
from humanprior.data.questions import ONLY, Questions, as_text
from humanprior.data.sample import Sample
from humanprior.decisions.per_question import as_one, as_questions
from humanprior.decisions.saved import load_saved
from humanprior.io import container
from humanprior.io.outputs import ALREADY_CALIBRATED, is_calibrated
from humanprior.priors.prior import Prior
from humanprior.reader.by_question import read_by_question
from humanprior.reader.inputs import Files
from humanprior.reader.known import ClassesAndIds, Options
from humanprior.reader.layouts.votes import LAYOUTS
from humanprior.reader.other_tables import read_prior_matrix

_FILES = {
    "logits": "logits, rows × classes",
    "probs": "probabilities, in place of --logits",
    "verdicts": "hard answers in place of --logits, with a column for each judge",
    "labels": "the true class of each row",
    "votes": "people's votes on each row",
    "features": "embeddings, rows × dimensions",
    "groups": "a value that is equal for rows that are copies of one item",
    "classes": "the class names in column order, one on each line",
    "sample_weight": "how much each row counts",
    "class_mix": "how common each class is in use, or 'uniform'; the rows are weighted to match",
}
_OPINION = "another model's scores, of the same kind as the main ones; may be repeated"


_FORMATS = (
    "CSV or TSV (gzipped or not), JSON, JSON Lines, Excel, Parquet, .npy, .npz, Zarr, safetensors "
    "or .pt. Pick a key or columns with FILE::KEY, FILE::cat,dog, FILE::prob_* or FILE::11:21, or "
    "state their roles with FILE::item=A,annotator=B,label=C."
)
_READING: dict[str, tuple[Sequence[Any] | None, str]] = {
    "id_column": (None, "the column to join on, 'index', or 'none' to match rows by order"),
    "header": (("yes", "no"), "whether text tables have one"),
    "decimal": (("point", "comma"), "the decimal mark"),
    "first_label": ((0, 1), "the number of the first class"),
    "positive_class": (None, "the class that a single score column is for: 0, 1 or its name"),
    "class_numbers": (
        ("names", "positions"),
        "what labels mean where classes are called by numbers",
    ),
    "votes_layout": (
        tuple(LAYOUTS),
        "a column for each class or annotator, a row for each vote, or a column for each item",
    ),
}


def add_files(parser: ArgumentParser, *roles: str) -> None:
    group = parser.add_argument_group("input files", _FORMATS)
    for role in (*roles, "classes"):
        if role == "opinion":
            group.add_argument("--opinion", action="append", metavar="FILE", help=_OPINION)
        elif role == "votes":
            text = (
                f"{_FILES[role]}; repeat it, or name a folder, for a file for each rater or batch"
            )
            group.add_argument(f"--{role}", action="append", metavar="FILE", help=text)
        else:
            group.add_argument(f"--{role.replace('_', '-')}", metavar="FILE", help=_FILES[role])
    if "logits" in roles:
        text = "the classes are grades, in the order given"
        group.add_argument("--ordered", action="store_true", help=text)
        text = "each column of the scores is a yes-or-no question; --classes then names the labels"
        group.add_argument("--multi-label", action="store_true", help=text)
    group = parser.add_argument_group("for files that could be read in two ways")
    for name, (choices, text) in _READING.items():
        if name != "votes_layout" or "votes" in roles:
            kind = int if name == "first_label" else str
            group.add_argument(f"--{name.replace('_', '-')}", choices=choices, type=kind, help=text)
    text = "go on despite a finding that stops the work, and record that; may be repeated"
    parser.add_argument("--accept", action="append", choices=STOPS, metavar="CODE", help=text)
    if "labels" in roles:
        parser.add_argument(
            "--ship-anyway",
            action="append_const",
            dest="accept",
            const="class-order",
            help="the same as --accept class-order",
        )
    text = "an answer that means no answer, such as unsure; may be repeated"
    group.add_argument("--abstain", action="append", metavar="ANSWER", help=text)
    if "votes" in roles:
        text = "an annotator whose answers are left out; may be repeated"
        parser.add_argument("--drop-annotator", action="append", metavar="NAME", help=text)


def add_dropping(parser: ArgumentParser, default: Dropping = "random") -> None:
    group = parser.add_mutually_exclusive_group()
    text = "leave out every flagged annotator, even for a habit; a warning names them"
    group.add_argument("--drop-unreliable", action="store_true", default=default, help=text)
    if default:
        text = "keep every annotator; by default, those who click at random are left out"
        group.add_argument(
            "--keep-unreliable",
            action="store_false",
            dest="drop_unreliable",
            default=default,
            help=text,
        )


def add_fitting(parser: ArgumentParser) -> None:
    parser.add_argument("--prior", metavar="FILE", help="a saved prior, or a plain K×K array")
    text = "default: votes, where given; people means votes, or with only labels hpc-no-votes"
    parser.add_argument("--target", choices=("votes", "labels", "people"), help=text)


def add_settings(parser: ArgumentParser, example: str) -> None:
    text = f"a setting, such as {example}; may be repeated"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=text)


def add_trust(parser: ArgumentParser) -> None:
    text = "run the bundle's own Python code, which a bundle of a file/ model needs"
    parser.add_argument("--trust-remote-code", action="store_true", help=text)


def add_out(parser: ArgumentParser, metavar: str, text: str) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar=metavar, help=text)


def _reading(args: Namespace) -> Options:
    given: dict[str, Any] = {name: getattr(args, name, None) for name in _READING}
    for name in ("abstain", "drop_annotator"):
        given[name] = tuple(getattr(args, name, None) or ())
    return Options(**given)


def files(args: Namespace) -> Files:
    named: dict[str, Any] = {role: getattr(args, role, None) for role in _FILES}
    named |= {name: getattr(args, name, False) for name in ("ordered", "multi_label")}
    opinions = tuple(getattr(args, "opinion", None) or ())
    return Files(**named, opinions=opinions, options=_reading(args))


def _refuse_swapped_opinions(sample: Sample, fitted: Estimator) -> None:
    """Opinions go by order, so the names of their files are the only sign of a swap."""
    members = getattr(fitted, "members_", [])[1:]
    for part in (str, lambda name: Path(name).name):
        wanted, given = [part(m["name"]) for m in members], list(map(part, sample.opinion_names))
        if given != wanted and sorted(given) == sorted(wanted):
            raise InputError(f"Give --opinion in the order of the fit: {', '.join(wanted)}.")


def _refuse_calibrated(args: Namespace, has_calibrator: bool) -> None:
    name = files(args).scores or ""
    # Scoring them as they are calibrates nothing.
    if is_calibrated(name) and (has_calibrator or args.command in ("fit", "compare")):
        stop("already-calibrated", f"{name} {ALREADY_CALIBRATED}")


def read_samples(
    args: Namespace,
    fitted: Questions[Any] | None = None,
    keep_zeros: bool = False,
    scores_only: bool = False,
) -> Questions[Sample]:
    """Read each question's rows. With `fitted`, in its order of classes, and checked against it.

    With `scores_only`, the features and opinions that it needs to predict may be missing.
    """
    given = files(args)
    check_one_model(given.logits, given.probs, given.verdicts)
    fitted = fitted if fitted and fitted.first else None

    def read(given: Files, known: ClassesAndIds) -> Sample:
        # Before the files are parted, a calibrator of several questions has no columns to offer.
        is_parted = fitted and fitted.are_several == (known.question != ONLY)
        columns = fitted.part(known.question).fitted_columns if fitted and is_parted else None

        def checked() -> Sample:
            _refuse_calibrated(args, bool(fitted))
            return given.read(columns, keep_zeros, known)

        return intake(checked, given.names(), getattr(args, "drop_unreliable", None))

    def check(sample: Sample, own: Estimator | None) -> Sample:
        try:
            if own and scores_only:
                own.check_classes(sample)
            elif own:
                own.check_fits(sample)
                _refuse_swapped_opinions(sample, own)
        except InputError as error:
            raise InputError(f"{args.calibrator} does not fit {given.scores}. {error}") from None
        if not (own.n_opinions_ if own else getattr(args, "method", None) == "pooled"):
            warn_of_unused_opinions(sample)
        return sample

    samples = read_by_question(given, read, ClassesAndIds(given.options), fitted)
    return samples.map(check, fitted or Questions.one(None))


def settings(args: Namespace) -> dict[str, Any]:
    found = {}
    for pair in args.set:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair} has no value. Write --set {pair}=VALUE.")
        if name in found:
            raise InputError(f"--set gives {name} twice. Keep one.")
        if hasattr(args, name):
            raise InputError(f"{name} has an option of its own. Use --{name}, not --set.")
        try:
            found[name] = json.loads(
                {"True": "true", "False": "false", "None": "null"}.get(text, text)
            )
        except ValueError:
            found[name] = text
    return found


def read_prior(args: Namespace) -> Prior | None:
    if (name := args.prior) is None:
        return None
    if not container.holds_ours(Path(name)):
        matrix, classes = read_prior_matrix(name, _reading(args))
        try:
            return Prior(matrix, classes)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    if not isinstance(prior := load_saved(name), Prior):
        raise InputError(
            f"{name} holds a calibrator, not a prior. Make one with `humanprior prior`."
        )
    return prior


def read_fitted(path: Path | None) -> Questions[Any]:
    """Read each question's calibrator, with any review threshold and conformal sets, or None."""
    loaded = path and load_saved(path)
    if isinstance(loaded, Prior):
        raise InputError(
            f"{path} holds a prior, not a calibrator. Pass it to `humanprior fit --prior`."
        )
    return as_questions(loaded)


def save_fitted(fitted: Questions[Any], path: Path, in_words: Callable[[Any], str]) -> None:
    as_one(fitted).save(path)
    print(f"{as_text(fitted.map(in_words))}\nSaved {path}.")

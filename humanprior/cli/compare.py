"""Compare every method on your model's outputs, and write a report and the one to ship."""

from argparse import ArgumentParser, Namespace
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from humanprior.cli import options
from humanprior.core.findings import accept, noting, stop
from humanprior.data.checks import check_number
from humanprior.data.sample import Sample
from humanprior.data.targets import target_for
from humanprior.decisions.base import decisions_of
from humanprior.decisions.per_question import as_one
from humanprior.io.ownership import check_output, replacing_own
from humanprior.priors.prior import as_prior, was_built_from

if TYPE_CHECKING:
    from humanprior.report.advice import Shipped
    from humanprior.study.comparison import Comparison


def configure(parser: ArgumentParser) -> None:
    options.add_files(parser, *options.SCORES, "labels", "votes", "features", "groups")
    options.add_fitting(parser)
    options.add_dropping(parser)
    text = "the share of rows to fit on; default: 0.1, or more to reach 500 rows, up to half"
    parser.add_argument("--calibration-share", type=float, metavar="SHARE", help=text)
    text = "a params.yaml with the seeds, methods and experiments; a missing key takes its default"
    parser.add_argument("--params", type=Path, metavar="FILE", help=text)
    text = "fit only the methods that can be recommended, and write only the report's first screen"
    parser.add_argument("--quick", action="store_true", help=text)
    options.add_out(parser, "FOLDER", "a new folder, or that of an earlier report")


def run(args: Namespace) -> None:
    from humanprior.io.settings import read_yaml, validate
    from humanprior.study.comparison import Comparison

    params = args.params and read_yaml(args.params)
    settings = validate(Comparison, {} if params is None else params, str(args.params))
    with accept(*settings.accept, *settings.ship.accepted):
        _compare_all(args, settings)


def _compare_all(args: Namespace, settings: "Comparison") -> None:
    """Several questions get a report each, beside one calibrator and a page that lists them."""
    from humanprior.report.advice import Shipped
    from humanprior.report.folder import CALIBRATOR, REPORT
    from humanprior.report.render import write_index

    check_output(args.out, REPORT)
    if args.drop_unreliable == "random":
        args.drop_unreliable = settings.drop_unreliable
    samples = options.read_samples(args)
    shipped = Shipped(args.out, next(role for role in options.SCORES if getattr(args, role)))
    if not samples.are_several:
        _compare(args, settings, samples.first, shipped, args.out)
    else:
        with replacing_own(args.out, REPORT) as draft:

            def compare(sample: Sample, name: str, folder: str) -> tuple[Any, str]:
                print(f"== {name} ==")
                return _compare(args, settings, sample, shipped, draft / folder)

            done = samples.map(compare, samples.names(), samples.folders())
            as_one(done.map(itemgetter(0))).save(draft / CALIBRATOR)
            write_index(draft, done.map(itemgetter(1)), shipped)
    print(f"Use it: {shipped.command}\nReport: {(args.out / 'index.html').absolute()}")


def _compare(
    args: Namespace, settings: "Comparison", sample: Sample, shipped: "Shipped", out: Path
) -> tuple[Any, str]:
    """Write one question's report. Return what it ships, and its recommendation in words."""
    import pandas as pd

    from humanprior.io.atomic import hash_record
    from humanprior.io.settings import validate
    from humanprior.report import advice
    from humanprior.report.contents import BRIEF, CONTENTS
    from humanprior.report.provenance import provenance
    from humanprior.report.render import write_report
    from humanprior.report.sections.evaluate import main_table_text
    from humanprior.study.experiments import evaluate
    from humanprior.study.experiments.results import Results
    from humanprior.study.from_sample import row_for_sample, tuned_from_sample
    from humanprior.study.recommend import ONLY_FOR_PAPER
    from humanprior.study.shipping import ship, with_choice
    from humanprior.study.tuning import Variant

    skip = validate(list[str], settings.study.get("skip") or [], str(args.params), "study.skip")
    prior = options.read_prior(args)
    target = sample.choose_target(args.target and target_for(args.target, sample.votes is not None))
    override = row_for_sample(
        settings.ship.method, sample, target, settings.tune, skip, bool(prior)
    )
    share = args.calibration_share
    share = min(0.5, max(0.1, 500 / len(sample))) if share is None else share
    check_number("--calibration-share", share, 0, 1, open_low=True)
    given = prior and as_prior(prior, sample.n_classes, sample.classes)
    with noting() as findings:
        if was_built_from(prior, sample):
            stop(
                "seen-rows",
                f"{args.prior} was built from some or all of these rows, so the figures would "
                "flatter hpc. Build it from other rows, or leave out --prior.",
            )
    paths = options.files(args).paths()

    def is_wanted(variant: Variant) -> bool:
        is_on_target = variant.target == target and not variant.needs_second_model
        is_yardstick = variant.label == override or variant.method == "temperature"
        return is_yardstick or (is_on_target and variant.method not in ONLY_FOR_PAPER)

    tuned = tuned_from_sample(
        paths[0].name,
        sample.with_findings(findings),
        target=args.target or target,
        share=share,
        splitting=settings.split,
        tuning=settings.tune,
        groups=settings.groups,
        prior=given,
        skip=skip,
        only=is_wanted if args.quick else None,
    )
    results = with_choice(
        Results({"evaluate": evaluate.run(tuned)}, override), settings.ship, False
    )
    print(f"{main_table_text(results)}\n\n{advice.headline(results)}")
    print(*advice.caveats(results), flush=True)
    fitted, results = ship(tuned, results, settings.ship)
    results = results if args.quick else settings.completed(results, tuned)
    paths += [Path(args.prior.partition("::")[0])] if args.prior else []
    hashes = pd.DataFrame(
        [hash_record(path.name, path) for path in paths if path.is_file() or path.is_dir()],
        columns=["file", "sha256", "hash"],
    )
    used = {"calibration_share": share} | settings.as_params()
    used["drop_unreliable"] = args.drop_unreliable
    used["accept"] = sorted({finding.code for finding in results.findings if finding.stops})
    used |= {"annotators_left_out": list(sample.dropped)} if sample.dropped else {}
    made = provenance(used, hashes, {}, Path())
    write_report(results, made, out, shipped, fitted, BRIEF if args.quick else CONTENTS)
    for decision in decisions_of(fitted):
        print(*decision.in_words(), sep="\n")
    print("", *advice.finding_lines(results), sep="\n")
    return fitted, advice.headline(results)

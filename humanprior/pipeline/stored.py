"""Read what the earlier stages stored, as the objects that experiments take."""

from humanprior.data.names import slug
from humanprior.decisions.saved import load_saved
from humanprior.io.samples import read_logits, read_sample
from humanprior.io.splits import load_splits
from humanprior.io.store import Store
from humanprior.pipeline.params import Paths, param, some_params
from humanprior.study.build import StudyDesign, build_study
from humanprior.study.damage import Copies
from humanprior.study.settings import Tuning
from humanprior.study.study import Study
from humanprior.study.tuning import Tuned, plan


def read_study(paths: Paths, block: str = "study") -> Study:
    """`block` is where params.yaml describes it: the active study, or else a preset."""
    design, splits = some_params(block, StudyDesign), load_splits(paths.splits)
    priors = {
        name: {seed: load_saved(paths.priors / name / f"seed{seed}.prior") for seed in splits}
        for name in design.priors
    }
    return build_study(design, read_sample(paths.sample), splits, priors)


def calibrator_file(backbone: str, seed: int, label: str) -> str:
    return f"{backbone}/seed{seed}/{slug(label)}.hpc"


def read_tuned(paths: Paths) -> Tuned:
    study, tuning, folder = read_study(paths), param("tune", Tuning), paths.calibrators
    variants, left_out = plan(study, tuning, some_params("study", StudyDesign).skip)
    by_label = {variant.label: variant for variant in variants}
    fitted = {
        backbone: {
            seed: {x: load_saved(folder / calibrator_file(backbone, seed, x)) for x in by_label}
            for seed in study.splits
        }
        for backbone in study.backbones
    }
    return Tuned(study, by_label, left_out, fitted, tuning.max_accuracy_drop)


def read_copies(paths: Paths) -> Copies:
    store = Store(paths.damaged, "outputs")
    about = {name: store[name][:] for name in ("originals", "severity", "of_scored_kind")}
    logits, features = read_logits(store, "copies"), store["copies_features"][:]
    return Copies(**about, logits=logits, features=features)

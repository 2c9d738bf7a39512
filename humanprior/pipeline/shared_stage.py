"""Run the experiments that have no stage of their own."""

from humanprior.experiments import registry
from humanprior.io.atomic import replacing
from humanprior.pipeline.params import Paths, param
from humanprior.pipeline.stored import read_tuned


def run_experiments(paths: Paths) -> None:
    names = registry.WITHOUT_OWN_STAGE
    tuned = read_tuned(paths) if names else None
    with replacing(paths.artifacts("tables", "experiments")) as draft:
        draft.mkdir()
        # With this list the folder is never empty, which DVC would warn about.
        (draft / "names.txt").write_text("".join(f"{name}\n" for name in names))
        for name in names:
            kind = registry.settings_of(name)
            result = registry.experiment(name).run(tuned, param(name, kind) if kind else None)
            if result is not None:
                result.write(draft / name)

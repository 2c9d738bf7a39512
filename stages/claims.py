"""Give a verdict on each of the paper's claims."""

from humanprior.paper.claims import claims
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.params import Paths, param, run
from humanprior.study.prior_specs import AnyPrior


def main() -> None:
    paths = Paths.active()
    results = read_results(paths, param("study.shift.models", list[str]))
    claims(results, param("study.priors", dict[str, AnyPrior])).write(paths.artifacts("claims"))


if __name__ == "__main__":
    run(main)

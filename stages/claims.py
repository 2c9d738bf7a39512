"""Give a verdict on each of the paper's claims."""

from humanprior.paper.claims import claims
from humanprior.paper.sweeps import SweepTables
from humanprior.paper.theory import TheoryTables
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.params import Paths, param, run
from humanprior.study.prior_specs import AnyPrior


def main() -> None:
    paths = Paths.active()
    results = read_results(
        paths, param("study.shift.models", list[str]), sweeps=SweepTables, theory=TheoryTables
    )
    claims(results, param("study.priors", dict[str, AnyPrior])).write(paths.tables("claims"))


if __name__ == "__main__":
    run(main)

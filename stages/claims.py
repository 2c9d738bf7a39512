"""Give a verdict on each of the paper's claims."""

from humanprior.paper.claims import claims
from humanprior.paper.sweeps import SweepTables
from humanprior.paper.theory import TheoryTables
from humanprior.pipeline.experiments import read_results
from humanprior.pipeline.params import Paths, param, run
from humanprior.pipeline.questions import for_each_question
from humanprior.study.prior_specs import AnyPrior


@for_each_question()
def main(paths: Paths) -> None:
    results = read_results(
        paths, param("study.shift.models", list[str]), sweeps=SweepTables, theory=TheoryTables
    )
    claims(results, param("study.priors", dict[str, AnyPrior])).write(paths.tables("claims"))


if __name__ == "__main__":
    run(main)

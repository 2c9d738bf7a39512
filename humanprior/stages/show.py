"""Print what the active study ships, and the path of its report. Not a stage."""

from pathlib import Path

from humanprior.pipeline.experiments import as_shipped, read_results
from humanprior.pipeline.params import Paths, run
from humanprior.report import advice


def main() -> None:
    paths = Paths.active()
    results = as_shipped(paths, read_results(paths))
    print(f"\n{advice.headline(results)}", *advice.finding_lines(results), sep="\n")
    print(f"Bundle: {paths.artifacts('bundle').absolute()}")
    print(f"Report: {Path('reports', paths.study, 'index.html').absolute()}")
    about = results.about
    if about.simulated_votes or not about.has_votes:
        lack = "simulated, model-labelled votes" if about.simulated_votes else "no votes"
        print(f"This study has {lack}.")
        if Path("Makefile").is_file():
            print("The quickest study with real votes: make run STUDY=chaosnli")


if __name__ == "__main__":
    run(main)

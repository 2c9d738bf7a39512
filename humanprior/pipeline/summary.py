"""Say what a study ships, and where its bundle and its report are."""

from humanprior.pipeline.params import Paths
from humanprior.report import advice
from humanprior.study.experiments.results import Results


def print_summary(paths: Paths, results: Results) -> None:
    """The paths are relative, since an experiment may run in a copy that is then removed."""
    print(f"\n{advice.headline(results)}", *advice.finding_lines(results), sep="\n")
    if results.about.simulated_votes:
        print("This study has simulated, model-labelled votes.")
        print("The quickest preset with real votes is chaosnli.")
    print(f"Bundle: {paths.bundle}")
    print(f"Report: {paths.report / 'index.html'}")

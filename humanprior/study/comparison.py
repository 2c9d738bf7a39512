"""The settings of `compare`, and the pipeline's experiments that it runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from humanprior.core.errors import InputError, unknown
from humanprior.io.settings import Settings, validate
from humanprior.study.experiments import registry
from humanprior.study.experiments.results import Results
from humanprior.study.settings import Shipping, Tuning
from humanprior.study.splits import Splitting
from humanprior.study.tuning import Tuned

# These are passed over, so that a project's whole params.yaml can be given.
_PIPELINE_SECTIONS = (
    "study",
    "studies",
    "models",
    "download",
    "extract",
    "cluster",
    "shift",
)
# These say nothing about the model at hand. Their params are accepted, and they are not run.
_ABOUT_THE_PAPER = ("theory",)


@dataclass(frozen=True)
class Comparison:
    """These are the settings of a comparison, with `experiments` by name."""

    split: Splitting
    tune: Tuning
    groups: dict[str, list[str]]
    experiments: dict[str, Settings]
    # Of these keys, `method` and `anyway` apply.
    ship: Shipping
    # This is `study.skip`, the one key of a pipeline's study that applies.
    skip: list[str]

    @classmethod
    def from_params(cls, params: object, source: str) -> "Comparison":
        """Read the contents of a params file. What it leaves out takes its default."""
        given = {} if params is None else params
        if not isinstance(given, Mapping):
            found = "a list" if isinstance(given, list) else f"the single value {given!r}"
            raise InputError(
                f"{source} holds {found}. Write sections of keys, as in `split: {{seeds: [1, 2]}}`."
            )
        kinds = {
            name: kind for name in registry.EXPERIMENTS if (kind := registry.settings_of(name))
        }
        known = ("split", "tune", "groups", "ship", *kinds, *_PIPELINE_SECTIONS)
        for key in given:
            if key not in known:
                raise unknown(f"section in {source}:", key, known)

        def section(key: str, kind: object) -> Any:
            return validate(kind, {} if given.get(key) is None else given[key], source, key)

        study = section("study", dict[str, Any])
        return cls(
            section("split", Splitting),
            section("tune", Tuning),
            section("groups", dict[str, list[str]]),
            {name: section(name, kind) for name, kind in kinds.items()},
            section("ship", Shipping),
            validate(list[str], study.get("skip") or [], source, "study.skip"),
        )

    def as_params(self) -> dict[str, Any]:
        """Return the settings with every default filled in, as the report records them."""
        sections = {"split": self.split, "tune": self.tune, **self.experiments}
        return {key: value.model_dump(mode="json") for key, value in sections.items()}

    def completed(self, results: Results, tuned: Tuned) -> Results:
        """Run every experiment that the results lack so far, and add its tables."""
        for name in registry.EXPERIMENTS:
            if name not in (*results.by_name, *_ABOUT_THE_PAPER):
                found = registry.EXPERIMENTS[name].run(tuned, self.experiments.get(name))
                results = results.plus(name, found)
        return results

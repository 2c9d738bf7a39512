"""What the package offers now, in the form of the frozen surface.json and signatures.json.

A release freezes the documented part of these.
"""

import inspect

import numpy as np
from sklearn.naive_bayes import GaussianNB

import humanprior
from humanprior.calibrators.registry import METHODS
from humanprior.cli.main import make_parser
from humanprior.io.settings import read_yaml
from humanprior.stages.schema import Params
from tests.helpers import ROOT, fit_method, simulate


def commands():
    return make_parser()._subparsers._group_actions[0].choices


def callables():
    """The public functions and classes, and the classes' methods, by dotted name."""
    found = {name: getattr(humanprior, name) for name in humanprior.__all__}
    return found | {
        f"{name}.{key}": member
        for name, value in found.items()
        for key, member in inspect.getmembers(value, inspect.isfunction)
        if key[0] != "_"
    }


def parameters(function):
    if inspect.isclass(function) and issubclass(function, Exception):
        return []
    return [p for p in inspect.signature(function).parameters.values() if p.name != "self"]


def params_keys():
    """Every dotted key of params.yaml, with * for a user's own name, and key=value for choices."""
    schema = Params.model_json_schema()

    def below(node, path):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        yield path
        for value in [node["const"]] if "const" in node else node.get("enum", ()):
            yield f"{path}={value}"
        for variant in (*node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items")):
            yield from below(variant, path) if variant else ()
        for key, child in node.get("properties", {}).items():
            yield from below(child, f"{path}.{key}")
        for child in (
            *node.get("patternProperties", {}).values(),
            node.get("additionalProperties"),
        ):
            yield from below(child, f"{path}.*") if isinstance(child, dict) else ()

    return {key[1:] for key in below(schema, "") if key}


def names():
    found = {f"method {name}" for name in METHODS}
    found |= {f"stage {name}" for name in read_yaml(ROOT / "dvc.yaml")["stages"]}
    found |= {f"params {key}" for key in params_keys()}
    for name, function in callables().items():
        found |= {name, *(f"{name}({p.name})" for p in parameters(function))}
    for command, parser in commands().items():
        for flag, action in parser._option_string_actions.items():
            line = f"humanprior {command} {flag}"
            found |= {line, *(f"{line}={choice}" for choice in action.choices or ())}
    return found


def arguments(function):
    """The positional names in order, and every argument's default as text."""
    found = parameters(function)
    return {
        "positional": [p.name for p in found if p.kind is p.POSITIONAL_OR_KEYWORD],
        "defaults": {p.name: repr(p.default) for p in found if p.default is not p.empty},
    }


def flag_defaults():
    return {
        f"{name} {key}": repr(action.default)
        for name, parser in commands().items()
        for action in parser._actions
        for key in action.option_strings or [action.dest]
    }


def fitted(method):
    world = simulate(100)
    opinions = (
        {"opinions": [simulate(100, seed=1).logits + world.logits]} if method == "pooled" else {}
    )
    return fit_method(method, world, **opinions)


def examples():
    """A fitted object of each public class that is no calibrator."""
    world = simulate(100, seed=2)
    item, label = np.nonzero(world.votes)
    answers = {"item": item, "label": label, "annotator": np.arange(len(item)) % 5}
    model = GaussianNB().fit(world.features, world.labels)
    return {
        "CalibratedClassifier": humanprior.CalibratedClassifier(model, "temperature").fit(
            world.features, world.labels
        ),
        "ConformalSets": humanprior.ConformalSets().conformalize(world.logits, world.labels),
        "Consensus": humanprior.consensus(world.logits, answers),
        "Prior": humanprior.human_prior(world.votes, world.labels),
        "ReviewThreshold": humanprior.ReviewThreshold(fitted("temperature"), review_share=0.1).fit(
            world.logits, world.labels
        ),
    }

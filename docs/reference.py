"""Write docs/reference.md from the argument parser, the docstrings and the params schema.

Run `python -m docs.reference` after changing any of them. A test fails until you do.
"""

import inspect
import json
import re
from argparse import Action, _SubParsersAction
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import humanprior
from docs.blocks import ROOT, write_block
from humanprior.cli.main import make_parser
from humanprior.stages.schema import Params

PAGE = "docs/reference.md"
Schema = dict[str, Any]


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(x.replace('|', '/') for x in line)} |" for line in lines)


def _text(help_text: str) -> str:
    """Escape what Markdown would take for emphasis or a tag in a plain help text."""
    return re.sub(r"[*<]", lambda x: {"*": r"\*", "<": "&lt;"}[x[0]], help_text)


def _option(action: Action) -> tuple[str, str]:
    value = "{" + ",".join(map(str, action.choices)) + "}" if action.choices else action.metavar
    value = "" if action.nargs == 0 else value or action.dest.upper()
    usage = " ".join([*action.option_strings, str(value)]).strip()
    meaning = _text((action.help or "").replace("%%", "%").replace("%(default)s", "{}"))
    meaning = meaning.replace("{}", str(action.default))
    return f"`{usage}`", meaning + " (required)" * action.required


def commands() -> str:
    """Describe each command. An option that more than three of them share is explained once."""
    [group] = [x for x in make_parser()._actions if isinstance(x, _SubParsersAction)]
    options = {
        name: [_option(action) for action in parser._actions if action.dest != "help"]
        for name, parser in group.choices.items()
    }
    every = [option for own in options.values() for option in own]
    shared = [x for x in dict.fromkeys(every) if every.count(x) > 3 and x[0].startswith("`--")]
    parts = ["### Shared options", _table(["Option", "Meaning"], shared)]
    for name, own in options.items():
        parts += [f"### humanprior {name}", _text(group.choices[name].description)]
        if rows := [option for option in own if option not in shared]:
            parts.append(_table(["Argument", "Meaning"], rows))
        if flags := [usage.strip("`").split()[0] for usage, text in own if (usage, text) in shared]:
            parts.append(f"It also takes {', '.join(f'`{flag}`' for flag in flags)}.")
    return "\n\n".join(parts)


def _docstring(text: str) -> Iterator[str]:
    """Turn a docstring in NumPy's style into paragraphs of Markdown."""
    intro, *sections = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(text))
    yield intro.strip()
    for heading, body in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        if heading == "Examples":
            yield f"```pycon\n{body}\n```"
            continue
        yield f"**{heading}**"
        if heading == "Notes":
            yield body
            continue
        items = []
        for head, indented in re.findall(r"(?m)^(\S.*)((?:\n+ .*)*)", body):
            name, _, kind = head.partition(" : ")
            label = f"`{name}` ({kind})" if kind else name if heading == "Returns" else f"`{name}`"
            items.append(f"- {label}: {' '.join(indented.split())}".removesuffix(": "))
        yield "\n".join(items)


def _signature(name: str, value: Any) -> str:
    if inspect.isclass(value) and issubclass(value, Exception):
        return f"class {name}({value.__bases__[0].__name__})"
    kept = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(kept)}"


def python() -> str:
    """Describe each public name, and the methods that the page's own table calls public."""
    listed = (ROOT / PAGE).read_text(encoding="utf-8").partition("## What is public")[2]
    methods = dict(re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|", listed.partition("\n## ")[0]))
    parts = []
    for owner in sorted(humanprior.__all__, key=lambda name: (name[0].islower(), name.lower())):
        members = [f"{owner}.{x}" for x in re.findall(r"`(\w+)`", methods.get(owner, ""))]
        for name in (owner, *members):
            value = attrgetter(name)(humanprior)
            parts.append(f"{'###' if name == owner else '####'} {name}")
            parts += [f"```text\n{_signature(name, value)}\n```", *_docstring(value.__doc__)]
    return "\n\n".join(parts)


def _values(schema: Schema) -> str:
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{choice}`" for choice in choices)
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(_values, schema["anyOf"])))
    if schema.get("type") == "array":
        return f"list of {_values(schema['items'])}" if schema.get("items") else "list"
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    limits = ", ".join(f"{sign} {schema[key]:g}" for key, sign in signs.items() if key in schema)
    return f"{schema.get('type', 'object').replace('object', 'map')} {limits}".strip()


def _blocks(path: str, schema: Schema, models: Schema) -> Iterator[tuple[str, Schema]]:
    """Find the blocks of keys that a value may be, each with its path in params.yaml."""
    if "$ref" in schema:
        yield path, models[schema["$ref"].rpartition("/")[2]]
    for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _blocks(path, choice, models)
    for entry in schema.get("patternProperties", {}).values():
        yield from _blocks(f"{path}.NAME", entry, models)


def _keys(path: str, block: Schema, models: Schema, seen: dict[int, str]) -> Iterator[str]:
    rows, inner = [], []
    for key, schema in block["properties"].items():
        nested = list(_blocks(f"{path}.{key}".lstrip("."), schema, models))
        values = "see below" if nested else _values(schema)
        for where, each in nested:
            if id(each) in seen:
                values = f"{'entries ' * where.endswith('NAME')}as `{seen[id(each)]}`"
            else:
                seen[id(each)] = where
                inner.append((where, each))
        default = "required" if key in block.get("required", ()) else ""
        if "default" in schema and not nested:
            default = f"`{json.dumps(schema['default'])}`"
        rows.append((f"`{key}`", values, default))
    kind = block["properties"].get("kind")
    yield f"### {path or 'The top level'}" + (f": {_values(kind)}" if kind else "")
    yield _table(["Key", "Values", "Default"], rows)
    for where, each in inner:
        if len(each["properties"]) > 1 or "kind" not in each["properties"]:
            yield from _keys(where, each, models, seen)
        else:
            yield f"### {where}: {_values(each['properties']['kind'])}\n\nIt has no other key."


def params() -> str:
    """List every key of params.yaml, with the values that it takes and its default."""
    schema = Params.model_json_schema()
    return "\n\n".join(_keys("", schema, schema["$defs"], {}))


BLOCKS = {"commands": commands, "python": python, "params": params}

if __name__ == "__main__":
    for block_name, make in BLOCKS.items():
        write_block(PAGE, block_name, make())

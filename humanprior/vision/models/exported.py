"""Run a `torch.export` file without `torch.export.load`.

That loader unpickles parts of the file and evaluates its shape expressions as Python. Here the
graph is read as JSON and the weights as raw bytes, and only tensor operators are called.
"""

import json
import operator
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from humanprior.core.errors import InputError
from humanprior.vision.models.standalone import Graph

# The numbers are those of torch's export schema.
_DTYPES = {
    1: torch.uint8,
    2: torch.int8,
    3: torch.int16,
    4: torch.int32,
    5: torch.int64,
    6: torch.float16,
    7: torch.float32,
    8: torch.float64,
    12: torch.bool,
    13: torch.bfloat16,
}
_CONSTANTS: dict[str, dict[int, Any]] = {
    "as_scalar_type": _DTYPES,
    "as_layout": {7: torch.strided},
    "as_memory_format": {
        1: torch.contiguous_format,
        2: torch.channels_last,
        4: torch.preserve_format,
    },
}
_PLAIN = {f"as_{kind}{s}" for kind in ("int", "float", "bool", "string") for s in ("", "s")}
_ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "floordiv",
    "truediv",
    "mod",
    "eq",
    "ne",
    "ge",
    "gt",
    "le",
    "lt",
)
# These operators reach files or the terminal.
_NOT_ARITHMETIC = ("from_file", "save", "_print", "warn")
_KEYWORD = 2
_FIX = "Export it with torch.export.save from a model in eval mode, or as ONNX."


def _operator(target: str) -> Callable[..., Any]:
    match target.split("."):
        case ["torch", "ops", "aten", name, overload] if name not in _NOT_ARITHMETIC:
            family = getattr(torch.ops.aten, name)
            if overload in getattr(family, "overloads", list)():
                return getattr(family, overload)
        case ["_operator", name] if name in _ARITHMETIC:
            return getattr(operator, name)
    raise ValueError(f"it calls {target}, which is no plain tensor operator")


def _value(argument: dict[str, Any], known: dict[str, Any]) -> Any:
    [(kind, content)] = argument.items()
    if kind in _PLAIN:
        return float(content) if kind == "as_float" else content
    if kind in _CONSTANTS:
        return _CONSTANTS[kind][content]
    match kind:
        case "as_none":
            return None
        case "as_device":
            return torch.device("cpu")
        case "as_name":
            return known[content]
        case "as_tensor":
            return known[content["name"]]
        case "as_tensors":
            return [known[each["name"]] for each in content]
        case "as_sym_int" | "as_sym_bool" | "as_sym_float":
            return _value(content, known)
        case "as_sym_ints" | "as_optional_tensors":
            return [_value(each, known) for each in content]
    raise ValueError(f"it has an argument of the kind {kind}")


def _named(output: dict[str, Any], result: Any) -> dict[str, Any]:
    [(kind, content)] = output.items()
    if kind == "as_tensors":
        return {each["name"]: part for each, part in zip(content, result, strict=True)}
    return {} if kind == "as_none" else {content.get("name") or content["as_name"]: result}


def _tensors(read: Callable[[str], bytes]) -> dict[str, Tensor]:
    found = {}
    for kind in ("weights", "constants"):
        listed = json.loads(read(f"data/{kind}/model_{kind}_config.json"))["config"]
        for name, entry in listed.items():
            if entry["use_pickle"]:
                raise ValueError(f"{name} is a pickle, and pickles are never loaded")
            meta, content = entry["tensor_meta"], read(f"data/{kind}/{entry['path_name']}")
            flat = torch.frombuffer(bytearray(content), dtype=_DTYPES[meta["dtype"]])
            sizes, strides = ([x["as_int"] for x in meta[key]] for key in ("sizes", "strides"))
            found[name] = flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])
    return found


def _graph(
    program: dict[str, Any], tensors: dict[str, Tensor], source: Path, px: int | None
) -> Graph:
    graph, signature = program["graph"], program["signature"]
    weights, inputs = {}, []
    for [(kind, spec)] in map(dict.items, signature["input_specs"]):
        if kind == "user_input":
            inputs.append(spec["arg"]["as_tensor"]["name"])
        else:
            weights[spec["arg"]["name"]] = tensors[spec[f"{kind}_name"]]
    outputs = [x["user_output"]["arg"] for x in signature["output_specs"] if "user_output" in x]
    if len(inputs) != 1 or len(outputs) != 1:
        raise ValueError(f"it has {len(inputs)} inputs and {len(outputs)} outputs, not one of each")
    steps = [
        (_operator(node["target"]), node["inputs"], node["outputs"]) for node in graph["nodes"]
    ]
    given = [argument for _, arguments, _ in steps for argument in arguments]
    if any(x["name"] in ("train", "training") and x["arg"].get("as_bool") for x in given):
        raise ValueError("it was exported in training mode")

    def run(images: Tensor) -> Tensor:
        known = weights | {inputs[0]: images}
        for function, arguments, names in steps:
            result = function(
                *(_value(x["arg"], known) for x in arguments if x["kind"] != _KEYWORD),
                **{x["name"]: _value(x["arg"], known) for x in arguments if x["kind"] == _KEYWORD},
            )
            for name, part in zip(names, result if len(names) > 1 else [result], strict=False):
                known |= _named(name, part)
        return _value(outputs[0], known)

    shape = [size.get("as_int") for size in graph["tensor_values"][inputs[0]]["sizes"]]
    return Graph(run, shape, source, px)


def read_exported(path: Path, px: int | None = None) -> Graph:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name.partition("/")[2]: name for name in archive.namelist()}
            if "models/model.json" not in members:
                raise ValueError("it is not an archive of a recent torch.export")

            def read(name: str) -> bytes:
                return archive.read(members[name])

            program = json.loads(read("models/model.json"))["graph_module"]
            return _graph(program, _tensors(read), path, px)
    except InputError:
        raise
    except (
        OSError,
        zipfile.BadZipFile,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise InputError(f"{path} is not loaded: {error}. {_FIX}") from error

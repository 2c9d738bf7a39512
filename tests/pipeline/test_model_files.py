"""The files that a factory reads are recorded with its weights, on which extraction depends."""

import json
import py_compile
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from humanprior import InputError
from humanprior.pipeline import params
from humanprior.pipeline.weights import files_to_build
from humanprior.stages import prepare, weights
from humanprior.vision.specs import Model
from tests.pipeline.project import install
from tests.vision.test_own_images import fill

NET = """
import importlib, json, sys
from pathlib import Path
import torch
from safetensors.torch import load_file

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
gain = importlib.import_module("shared_" + "gain")

class Net(torch.nn.Module):
    def forward(self, images):
        if images.is_cuda:
            import fast
        return images.mean((2, 3)) * gain.GAIN * float((HERE / "late").read_text())

def build(also=None):
    config = json.loads((HERE / ("con" + "fig.json")).read_text())
    load_file(HERE / config["table"])
    if also:
        open(also).close()
    return Net()

if __name__ == "__main__":
    open("votes.csv")
"""
TEXTS = {
    "nets/net.py": NET,
    "nets/config.json": '{"table": "table.safetensors"}',
    "nets/fast.py": "",
    "nets/late": "2",
    "shared_gain.py": "GAIN = float(open('inputs/gain.txt').read())",
    "gain.txt": "1",
}
UNRELATED = ("votes.csv", "nets/train.py", "nets/other.safetensors")
ENTRY = {"architecture": "file/nets/net.py:build", "input": {"px": 8}}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "shared_gain", raising=False)
    (tmp_path / "inputs/nets").mkdir(parents=True)
    for name, text in (TEXTS | dict.fromkeys(UNRELATED, "")).items():
        (tmp_path / "inputs" / name).write_text(text)
    save_file({"a": torch.ones(1)}, "inputs/nets/table.safetensors")
    return Path("inputs")


def test_what_is_read_or_imported_is_found_even_from_compiled_or_loaded_modules(inputs):
    py_compile.compile(inputs / "shared_gain.py")
    for _ in range(2):
        assert files_to_build(Model(**ENTRY), inputs) == sorted([*TEXTS, "nets/table.safetensors"])


def test_a_file_outside_the_inputs_is_refused_unless_a_library_downloaded_it(inputs, monkeypatch):
    Path("elsewhere.json").touch()
    with pytest.raises(InputError, match=r"reads \S+elsewhere\.json, outside .*Move"):
        files_to_build(Model(**ENTRY, options={"also": "elsewhere.json"}), inputs)
    monkeypatch.setattr(torch.hub, "get_dir", lambda: "hub")
    Path("hub").mkdir()
    Path("hub/w.pth").touch()
    assert files_to_build(Model(**ENTRY, options={"also": "hub/w.pth"}), inputs)


def test_what_a_library_reads_on_import_is_its_own(inputs, monkeypatch):
    Path("fonts.json").touch()
    (site := Path("site-packages").absolute()).mkdir()
    (site / "with_fonts.py").write_text("open('fonts.json').close()")
    monkeypatch.syspath_prepend(site)
    (inputs / "nets/net.py").write_text(f"import with_fonts\n{NET}")
    assert "gain.txt" in files_to_build(Model(**ENTRY), inputs)


def test_a_file_outside_that_compiled_code_opens_is_refused(inputs):
    Path("inputs/nets/table.safetensors").rename("far.safetensors")
    Path("inputs/nets/config.json").write_text('{"table": "../../far.safetensors"}')
    with pytest.raises(InputError, match=r"reads \S+far\.safetensors, outside"):
        files_to_build(Model(**ENTRY), inputs)


def test_a_factory_may_read_a_linked_file_but_not_in_a_linked_folder(inputs):
    (inputs / "link.json").symlink_to(Path("inputs/gain.txt").absolute())
    assert "link.json" in files_to_build(
        Model(**ENTRY, options={"also": "inputs/link.json"}), inputs
    )
    Path("far").mkdir()
    Path("far/a.json").touch()
    (inputs / "near").symlink_to("../far")
    with pytest.raises(InputError, match="near is a link to a folder"):
        files_to_build(Model(**ENTRY, options={"also": "inputs/near/a.json"}), inputs)


def test_stored_weights_hold_no_absolute_path(inputs, monkeypatch):
    fill(inputs / "test", 1)
    save_file({}, "inputs/w.safetensors")
    entry = ENTRY | {"weights": str(Path("inputs/w.safetensors").absolute())}
    study = {"name": "s", "inputs": "inputs", "data": {"kind": "images", "test": "test"}}
    monkeypatch.setattr(params, "_params", lambda: {"study": study, "models": {"m": entry}})
    prepare.main()
    weights.main("m")
    assert str(Path.cwd()) not in Path("data/s/weights/m/model.json").read_text()
    entry["options"] = {"also": str(Path("inputs/gain.txt").absolute())}
    with pytest.raises(InputError, match="absolute path in also"):
        weights.main("m")


def test_stored_weights_change_with_the_models_files_and_libraries_only(inputs, monkeypatch):
    fill(inputs / "test", 1)
    study = {"name": "s", "inputs": "inputs", "data": {"kind": "images", "test": "test"}}
    monkeypatch.setattr(params, "_params", lambda: {"study": study, "models": {"m": ENTRY}})
    prepare.main()

    def stored(*edited):
        for name in edited:
            with (inputs / name).open("a") as file:
                file.write("\n")
        weights.main("m")
        return Path("data/s/weights/m/model.json").read_text()

    assert stored() == stored(*UNRELATED)
    assert len({stored(), *map(stored, TEXTS)}) == 1 + len(TEXTS)
    monkeypatch.syspath_prepend(install(Path("site").absolute(), torch="99+cpu"))
    assert json.loads(stored())["libraries"]["torch"] == "99"

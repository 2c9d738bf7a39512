"""A copy of the pipeline in a temporary folder, driven by the real dvc."""

import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from humanprior.io.settings import read_yaml
from humanprior.io.store import StoredArray
from humanprior.io.tables import read_tables
from humanprior.pipeline import params as active
from tests.helpers import ROOT

# Another process may be writing these while the code is copied.
HALF_COMPILED = shutil.ignore_patterns("*.pyc.*")
PROJECT_FILES = (
    "dvc.yaml",
    ".gitattributes",
    ".gitignore",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
)
TINY_MODEL = {
    "architecture": "builtin/small_cnn",
    "train": {"epochs": 6, "batch": 32},
    "splits": ["test", "train"],
}


def install(site, **versions):
    """With `site` first on the path, these versions count as the installed ones."""
    for name, version in versions.items():
        (folder := site / f"{name}-{version}.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return site


def run_stages(last):
    """The current folder's stages after `check`, in order and without DVC."""
    study = read_yaml(Path("params.yaml"))["study"]
    lists = {"${study.models}": study["models"], "${study.shift.models}": study["shift"]["models"]}
    for name, stage in list(read_yaml(Path("dvc.yaml"))["stages"].items())[1:]:
        if name.startswith("checksum"):
            continue  # Only DVC and its guards read these.
        main = importlib.import_module(f"humanprior.stages.{name}").main
        models = stage["matrix"].get("m")
        for arguments in [[model] for model in lists[models]] if models else [[]]:
            main(*arguments)
        if name == last:
            break


class Project:
    def __init__(self, root, **environment):
        self.root = root
        identity = {
            f"GIT_{who}_{what}": "test@example.com"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        }
        self.environment = (
            os.environ
            | identity
            | environment
            | {
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
                "DVC_NO_ANALYTICS": "1",
                # The tests already run side by side.
                "OMP_NUM_THREADS": "1",
            }
        )

    @classmethod
    def create(cls, root, preset="digits", **environment):
        """The preset, cut down to two seeds and a few methods."""
        for name in ("humanprior", "stages", "inputs"):
            shutil.copytree(ROOT / name, root / name, ignore=HALF_COMPILED)
        (root / ".dvc").mkdir()
        shutil.copy(ROOT / "requirements.txt", root)
        for name in PROJECT_FILES:
            shutil.copy(ROOT / name, root / name)
        project, params = cls(root, **environment), read_yaml(ROOT / "params.yaml")
        params["study"] = params["studies"][preset]
        params["split"]["seeds"] = [42, 123]
        params["tune"]["methods"] = {
            k: params["tune"]["methods"][k] for k in ("temperature", "hpc")
        }
        params["timing"] = {"batches": [4], "classes": [10]}
        params["sweeps"] = {key: values[1:3] for key, values in params["sweeps"].items()}
        params["study"]["groups"] = params["study"]["groups"] if preset == "digits" else {}
        params["study"]["skip"] = []
        params["consensus"] = {"items": 200, "votes_per_item": [1], "calibration_votes": [30]}
        params["theory"]["resamples"] = 20
        params["models"]["digits-cnn"] = TINY_MODEL
        if preset == "digits":
            # Without the panel, which doubles the methods. CI's run of the preset covers it.
            params["study"]["data"]["annotators"] = 0
            del params["study"]["priors"]["simulated"]
            params["study"] |= {"target": "labels", "main_prior": "neighbour"}
            params["study"]["models"] = ["digits-cnn"]
            params["study"]["shift"]["models"] = []
        # DVC copies all of params.yaml into dvc.lock, which it reads and rewrites for every stage.
        used = {"digits-cnn", *params["study"]["models"]}
        params["models"] = {k: v for k, v in params["models"].items() if k in used}
        params["studies"] = {}
        project.write_params(params)
        project.run("git", "init", "--quiet")
        return project

    def write_params(self, params):
        yaml = YAML(typ="safe")
        yaml.sort_base_mapping_type_on_output = False
        yaml.representer.ignore_aliases = lambda _: True
        yaml.dump(params, self.root / "params.yaml")

    def set(self, **changes):
        """Keys use __ for a dot, as in study__target="labels"."""
        params = read_yaml(self.root / "params.yaml")
        for key, value in changes.items():
            *parents, last = key.split("__")
            place = params
            for parent in parents:
                place = place[parent]
            place[last] = value
        self.write_params(params)

    def run(self, *command, fails=False):
        done = subprocess.run(
            command,
            cwd=self.root,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert bool(done.returncode) == fails, done.stdout[-4000:]
        assert "Traceback" not in done.stdout, done.stdout[-4000:]
        return done.stdout

    def dvc(self, *arguments):
        """The stages that ran."""
        return set(re.findall(r"Running stage '([^']+)'", self.run("dvc", *arguments)))

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Run the study")

    def tables(self, study, stage="evaluate"):
        return read_tables(self.root / "artifacts" / study / "tables" / stage)

    def run_here(self, monkeypatch, last="report"):
        """dvc.yaml's stages in this process, which imports torch once and not once a stage."""
        monkeypatch.chdir(self.root)
        for name in ("HUMANPRIOR_MIRROR", "OMP_NUM_THREADS"):
            monkeypatch.setenv(name, self.environment.get(name, ""))
        active._params.cache_clear()
        self.run(sys.executable, "-m", "humanprior.stages.check")
        run_stages(last)

    def run_apart(self):
        """Every stage in one new process. Returns the top-level modules that it imported."""
        script = (
            f"import sys; sys.path.append({str(ROOT)!r})\n"
            "from humanprior.stages import check\n"
            "from tests.pipeline.project import run_stages\n"
            "check.main(); run_stages('report'); print('\\n', *sys.modules)"
        )
        printed = self.run(sys.executable, "-W", "error::RuntimeWarning", "-c", script)
        return {name.partition(".")[0] for name in printed.splitlines()[-1].split()}

    def array(self, store, name):
        return StoredArray(self.root / store / name)[:]

"""The installed package, in a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest

from humanprior.io.settings import read_yaml
from tests.helpers import ROOT
from tests.pipeline.project import TINY_MODEL, Project

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.environ.get("CI"), reason="installs packages; set CI=true to run"),
]


def test_the_wheel_and_a_git_url_do_the_whole_job(tmp_path, data):
    source = Project(tmp_path / "source")
    listed = Project(ROOT).run("git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in filter(lambda name: (ROOT / name).is_file(), listed.splitlines()):
        (source.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source.root / name)
    source.run("git", "init", "--quiet")
    source.commit()
    # By way of the source archive, so that it is checked too.
    source.run(sys.executable, "-m", "build", "--outdir", str(tmp_path))
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    (tmp_path / "work").mkdir()
    user, binaries = Project(tmp_path / "work"), tmp_path / "env/bin"
    user.environment.pop("PYTHONPATH", None)
    user.environment["PATH"] = f"{binaries}{os.pathsep}{user.environment['PATH']}"
    user.run(
        "pip",
        "install",
        "--no-compile",
        "--constraint",
        str(ROOT / "constraints.txt"),
        str(next(tmp_path.glob("*.whl"))),
    )
    [site] = (tmp_path / "env/lib").glob("*/site-packages")
    assert not {"torch", "dvc"} & {path.name for path in site.iterdir()}
    assert (site / "humanprior/py.typed").exists()

    for name in ("logits", "labels", "votes"):
        np.save(user.root / name, getattr(data, name)[:150])
    (user.root / "few.yaml").write_text("split: {seeds: [1], conformal_share: 0.35}")
    both = "--logits logits.npy --labels labels.npy --votes votes.npy"
    for line in (
        f"fit {both} --out model.hpc",
        "apply model.hpc --logits logits.npy --out out.parquet",
        f"evaluate --calibrator model.hpc {both} --accept seen-rows",
        f"compare {both} --params few.yaml --out report",
    ):
        user.run("humanprior", *line.split())
    assert "Main results" in (user.root / "report/index.html").read_text()
    wheel = next(tmp_path.glob("*.whl"))
    assert f"pip install '{wheel}[onnx]'" in user.run(
        "humanprior", "export", "model.hpc", "--out", "m.onnx", fails=True
    )
    assert f"pip install '{wheel}[pipeline]'" in user.run("humanprior", "init", ".", fails=True)

    # The pipeline extra is several gigabytes, so this environment lends its copy.
    (site / "lent.pth").write_text(sysconfig.get_path("purelib"))
    user.run("humanprior", "init", ".")
    user.set(study=read_yaml(ROOT / "params.yaml")["studies"]["digits"])
    user.set(
        study__models=["digits-cnn"], study__shift__models=[], **{"models__digits-cnn": TINY_MODEL}
    )
    assert "extract@digits-digits-cnn" in user.dvc("repro", "priors@digits")
    with (source.root / "humanprior/priors/embedding.py").open("a") as file:
        file.write("\n# A new release.\n")
    source.commit()
    user.run("pip", "install", "--force-reinstall", "--no-deps", f"git+file://{source.root}")
    refusal = user.run("dvc", "repro", "--single-item", "tune@digits", fails=True)
    assert "differs from versions.txt: humanprior is" in refusal
    user.run("humanprior", "init", ".")
    assert {"check", "priors@digits"} <= user.dvc("repro", "priors@digits")
    assert read_yaml(user.root / "params.yaml")["study"]["models"] == ["digits-cnn"]

"""The stage scripts, as `python -m humanprior.stages.NAME` runs them.

Their home is stages/, beside dvc.yaml. A wheel carries them in this folder.
"""

from pathlib import Path

if not Path(__file__).with_name("check.py").exists():
    __path__.append(str(Path(__file__).resolve().parents[2] / "stages"))

"""The stage scripts, as `python -m humanprior.stages.NAME` runs them.

Their home is stages/, beside dvc.yaml. A wheel carries them in this folder.
"""

import gc
from pathlib import Path

# Imports make many objects and no garbage, so collecting seldom saves a fifth of their time.
gc.set_threshold(100_000)

if not Path(__file__).with_name("check.py").exists():
    __path__.append(str(Path(__file__).resolve().parents[2] / "stages"))

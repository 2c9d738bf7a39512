import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from humanprior import HPC, InputError, Prior, export_onnx, make_calibrator, to_torch
from humanprior.calibrators.registry import METHODS
from tests.helpers import fit_method, simulate

WORLD, FRESH = simulate(250), simulate(300, seed=1)
LOGITS, FEATURES = FRESH.logits.astype(np.float32), FRESH.features.astype(np.float32)
LOGITS[0], LOGITS[1, 2] = [1e4, -1e4, 0, 0, 0], -np.inf
VARIANTS = [(name, {}) for name in METHODS] + [
    (
        name,
        {"rule": rule, "prior": prior}
        | ({} if "learned" in name else {"gamma": 0.5, "gate": gate}),
    )
    for name, gate in [
        ("hpc-entropy-gate", "entropy"),
        ("hpc-disagreement-gate", "js"),
        ("hpc-learned-alpha", None),
    ]
    for rule, prior in [
        ("geometric", WORLD.prior),
        ("product", Prior(WORLD.prior).top_k(2)),
        ("mixture", Prior(WORLD.prior).top_k(2)),
    ]
]


@pytest.mark.filterwarnings("ignore:β stopped")
@pytest.mark.parametrize(("method", "settings"), VARIANTS)
def test_torch_and_onnx_match_numpy(method, settings, tmp_path):
    fitted = fit_method(method, WORLD)
    if settings or method == "auto":
        fitted.set_params(**settings).fit(WORLD.logits, votes=WORLD.votes, features=WORLD.features)
    inputs = {"logits": LOGITS} | ({"features": FEATURES} if fitted.n_embedding_ else {})
    expected = fitted.predict_proba(**inputs)
    export_onnx(fitted, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(
        tmp_path / "model.onnx", providers=["CPUExecutionProvider"]
    )
    np.testing.assert_allclose(session.run(["probs"], inputs)[0], expected, atol=1e-5, rtol=0)
    np.testing.assert_allclose(
        to_torch(fitted)(*map(torch.tensor, inputs.values())), expected, atol=1e-5, rtol=0
    )


def test_export_from_the_command_line(cli, files):
    cli("fit --logits logits.npy --votes votes.npy --out model.hpc")
    cli("export model.hpc --out model.onnx")
    session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
    assert session.run(None, {"logits": LOGITS[:7]})[0].shape == (7, 5)


@pytest.fixture(scope="module")
def adaptive():
    return fit_method("hpc-adaptive", WORLD, features=None)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_safe(adaptive, dtype):
    narrow = torch.tensor(LOGITS).to(dtype)
    with torch.autocast("cpu", dtype):
        found = to_torch(adaptive).to(dtype)(narrow)
    np.testing.assert_allclose(found, adaptive.predict_proba(narrow), atol=1e-5)


@pytest.mark.parametrize(
    "device",
    [
        "meta",
        pytest.param(
            "cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
        ),
    ],
)
def test_it_follows_the_device(adaptive, device):
    module = to_torch(adaptive).to(device, torch.float16)
    assert {buffer.device.type for buffer in module.buffers()} == {device}
    assert module(torch.tensor(LOGITS, device=device)).device.type == device


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_appended_to_a_model_it_compiles_and_exports(adaptive):
    model, x = (
        torch.nn.Sequential(torch.nn.Linear(8, 5), to_torch(adaptive)).eval(),
        torch.tensor(FEATURES),
    )
    with torch.no_grad():
        expected = adaptive.predict_proba(model[0](x))
        exported = torch.export.export(
            model, (x[:4],), dynamic_shapes=({0: torch.export.Dim("rows")},)
        )
        for runner in (
            exported.module(),
            torch.compile(model, fullgraph=True, backend="aot_eager"),
        ):
            np.testing.assert_allclose(runner(x), expected, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_clone_keeps_settings_and_drops_the_fit(method):
    fitted = fit_method(method, simulate(100), target="votes")
    copy = clone(fitted)
    assert repr(copy) == repr(fitted)
    assert copy.get_params()["target"] == "votes"
    assert not hasattr(copy, "classes_")


def test_model_selection_works():
    search = GridSearchCV(HPC(WORLD.prior, max_accuracy_drop=1), {"alpha": [0, 1]}, cv=2)
    assert search.fit(WORLD.logits, WORLD.labels).best_params_ == {"alpha": 0}


def test_pandas_and_torch_values_are_matched_by_name():
    names, expected = (
        list("abcde"),
        make_calibrator("hpc").fit(WORLD.logits, WORLD.labels, votes=WORLD.votes),
    )
    logits, votes = (pd.DataFrame(x, columns=names) for x in (WORLD.logits, WORLD.votes))
    labels = pd.Series(np.array(names)[WORLD.labels], dtype="category")
    named = HPC().fit(logits, labels, votes=votes[names[::-1]].astype("Int64"))
    tensors = HPC().fit(
        torch.tensor(WORLD.logits, requires_grad=True),
        torch.tensor(WORLD.labels),
        votes=torch.tensor(WORLD.votes),
    )
    numbered = pd.DataFrame(WORLD.logits)[[4, 2, 0, 1, 3]]
    for found in (named.predict_proba(logits[names[::-1]]), tensors.predict_proba(numbered)):
        np.testing.assert_allclose(found, expected.predict_proba(WORLD.logits), atol=1e-6)
    with pytest.raises(InputError, match="another order"):
        HPC().fit(logits, votes=votes[::-1])

import numpy as np
import onnxruntime
import pytest
import torch

from humanprior import (
    Prior,
    export_onnx,
    to_torch,
)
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

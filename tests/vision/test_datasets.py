"""Each official layout, traps included, as a small archive that goes through every stage."""

import hashlib
import io
import tarfile
from importlib import metadata

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from humanprior import InputError
from tests.pipeline.project import Project

pytestmark = pytest.mark.filterwarnings("ignore::humanprior.CalibrationWarning")

# Reads the class off an image's brightness, so labels and images agree only if both load right.
FACTORY = """
import torch

class Brightness(torch.nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.head = torch.nn.Linear(2, classes)
        levels = 10 + torch.arange(classes) * (240 // classes)
        self.head.weight.data = torch.stack([levels, 0 * levels], 1) / 50
        self.head.bias.data = -(levels**2) / 100

    def forward(self, x):
        return self.head(255 * torch.stack([x[:, 0].mean((1, 2)), x[:, 1].std((1, 2))], 1))
"""


def level(label, classes):
    return 10 + label * (240 // classes)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def tar(members, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def records(labels, classes, coarse=None):
    """Planar RGB, with the class in the red plane alone."""
    pixels = np.random.default_rng(0).integers(0, 256, (len(labels), 3, 1024))
    pixels[:, 0] = level(labels, classes)[:, None]
    columns = [labels, pixels.reshape(len(labels), -1)]
    return (
        np.column_stack(columns if coarse is None else [coarse, *columns])
        .astype(np.uint8)
        .tobytes()
    )


def jpeg(label, classes, mode):
    Image.new("L", (50, 40), int(level(label, classes))).convert(mode).save(
        buffer := io.BytesIO(), "JPEG"
    )
    return buffer.getvalue()


def study(tmp_path, preset, files, classes, **changes):
    (mirror := tmp_path / "mirror").mkdir()
    for name, content in files.items():
        (mirror / name).write_bytes(content)
    project = Project.create(tmp_path / "project", preset, HUMANPRIOR_MIRROR=str(mirror))
    (project.root / "inputs/net.py").write_text(FACTORY)
    model = {"architecture": "file/net.py:Brightness", "options": {"classes": classes}}
    project.set(
        models__net=model | {"input": {"px": 32, "mean": [0, 0, 0], "std": [1, 1, 1]}},
        study__pins={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        study__models=["net"],
        study__priors={"centroid": {"kind": "centroid", "encoder": "net"}},
        study__main_prior="centroid",
        study__proxy_prior=None,
        study__calibration_share=0.3,
        **changes,
    )
    return project


def raw_accuracy(project, name):
    scores = project.tables(name)["scores"]
    assert "replaced in params" in (project.root / f"reports/{name}/index.html").read_text()
    return scores[scores["method"] == "uncalibrated"]["accuracy"].min()


def cifar10c(tmp_path, labels, stored_labels):
    # Each severity shows the wrong class for one more tenth of the images.
    shown = [
        np.where(np.arange(200) < 20 * severity, (labels + 1) % 10, labels)
        for severity in range(1, 6)
    ]
    corrupted = np.broadcast_to(
        level(np.concatenate(shown), 10)[:, None, None, None], (1000, 32, 32, 3)
    )
    members = {
        f"CIFAR-10-C/{name}.npy": npy(corrupted.astype(np.uint8)) for name in ("spatter", "fog")
    }
    batches = {
        f"cifar-10-batches-bin/{name}.bin": records(labels, 10)
        for name in ("test_batch", "data_batch_1")
    }
    files = {
        "cifar-10-binary.tar.gz": tar(batches, "w:gz"),
        "cifar10h-counts.npy": npy(
            np.random.default_rng(0).multinomial(50, 0.9 * np.eye(10)[labels] + 0.01)
        ),
        "CIFAR-10-C.tar": tar(
            members | {"CIFAR-10-C/labels.npy": npy(stored_labels.astype(np.uint8))}
        ),
    }
    shift = {"models": ["net"], "images": 200, "corruptions": ["fog"], "severities": [1, 5]}
    return study(tmp_path, "cifar10-c", files, 10, study__shift=shift)


@pytest.mark.slow
def test_cifar10_and_cifar10_c(tmp_path, monkeypatch):
    labels = np.random.default_rng(0).permutation(200) % 10
    project = cifar10c(tmp_path, labels, np.tile(labels, 5))
    project.run_here(monkeypatch)
    assert raw_accuracy(project, "cifar10-c") == 1
    for severity in (1, 5):
        logits = project.array("artifacts/cifar10-c/shifted/net.zarr", f"fog-{severity}_logits")
        assert np.mean(logits.argmax(axis=1) != labels) == severity / 10
    shift = project.tables("cifar10-c", "shift-net")["shift"]
    assert (set(shift["corruption"]), set(shift["origin"])) == ({"clean", "fog"}, {"CIFAR-10-C"})


def test_cifar10_c_in_another_order_is_refused(tmp_path, monkeypatch):
    labels = np.arange(200) % 10
    with pytest.raises(InputError, match="five severities of the test images, in order"):
        cifar10c(tmp_path, labels, np.repeat(labels, 5)).run_here(monkeypatch)


@pytest.mark.slow
def test_cifar100(tmp_path, monkeypatch):
    labels = np.random.default_rng(0).permutation(200) % 20
    members = {
        f"cifar-100-binary/{name}.bin": records(labels, 20, labels % 4)
        for name in ("test", "train")
    }
    for kind, count in {"fine": 20, "coarse": 4}.items():
        members[f"cifar-100-binary/{kind}_label_names.txt"] = (
            "".join(f"{kind}_{i}\n" for i in range(count)).encode() + b"\n"
        )
    project = study(
        tmp_path,
        "cifar100",
        {"cifar-100-binary.tar.gz": tar(members, "w:gz")},
        20,
        study__data={"kind": "cifar100"},
    )
    project.run_here(monkeypatch)
    assert raw_accuracy(project, "cifar100") == 1
    assert project.array("data/cifar100/sample.zarr", "class_groups")[[5, 6]].tolist() == [
        "coarse_1",
        "coarse_2",
    ]


def devkit(wnids, labels):
    """Its ids follow neither the WNIDs nor the file's order, and it lists inner nodes too."""
    ids = np.random.default_rng(1).permutation(len(wnids)) + 1
    rows = [
        (i, wnid, "crane, a bird" if i < 3 else f"thing {i}", 0)
        for i, wnid in zip(ids, wnids, strict=True)
    ]
    fields = [(name, object) for name in ("ILSVRC2012_ID", "WNID", "words", "num_children")]
    savemat(
        meta := io.BytesIO(),
        {
            "synsets": np.array([*sorted(rows), (len(ids) + 1, "n00001740", "entity", 2)], fields)[
                :, None
            ]
        },
    )
    truth = "".join(f"{ids[label]}\n" for label in labels).encode()
    folder = "ILSVRC2012_devkit_t12/data"
    return tar(
        {
            f"{folder}/meta.mat": meta.getvalue(),
            f"{folder}/ILSVRC2012_validation_ground_truth.txt": truth,
        },
        "w:gz",
    )


def timm_synsets(name):
    return (
        metadata.distribution("timm")
        .locate_file(f"timm/data/_info/{name}_synsets.txt")
        .read_text()
        .split()
    )


@pytest.mark.parametrize(
    ("preset", "classes", "scored"),
    [("imagenet", 12, 84), ("imagenet200", 7, 49), ("imagenet-v2", 12, 24)],
)
@pytest.mark.slow
def test_imagenet(tmp_path, monkeypatch, preset, classes, scored):
    labels = np.random.default_rng(0).permutation(120) % 12
    validation = {
        f"ILSVRC2012_val_{row + 1:08}.JPEG": jpeg(labels[row], 12, ("RGB", "L", "CMYK")[row % 3])
        for row in np.random.default_rng(1).permutation(120)
    }
    v2 = {
        f"imagenetv2-matched-frequency-format-val/{c}/{i}.jpeg": jpeg(c, 12, "RGB")
        for c in range(12)
        for i in "ab"
    }
    files = {
        "ILSVRC2012_img_val.tar": tar(validation),
        "ILSVRC2012_devkit_t12.tar.gz": devkit(timm_synsets("imagenet")[:12], labels),
        "imagenetv2-matched-frequency.tar.gz": tar(v2),
    }
    project = study(tmp_path, preset, files, 12)
    project.run_here(monkeypatch)
    assert raw_accuracy(project, preset) == 1
    about = project.tables(preset)["about"].iloc[0]
    assert (about["classes"], about["scored_rows"]) == (classes, scored)
    assert not list(project.root.rglob("*.JPEG")) + list(project.root.rglob("test_pixels"))


@pytest.mark.slow
def test_real_imagenet_images_and_weights_through_the_official_layout(
    tmp_path, monkeypatch, mirror
):
    wnids = timm_synsets("imagenet")
    with tarfile.open(mirror / "imagenet-one-per-class.tar.gz") as archive:
        images = {
            m.name.split("/")[1]: archive.extractfile(m).read() for m in archive if m.isfile()
        }
    labels = np.random.default_rng(0).permutation(1000)
    validation = {
        f"ILSVRC2012_val_{row + 1:08}.JPEG": images[wnids[c]] for row, c in enumerate(labels)
    }
    files = {
        "ILSVRC2012_img_val.tar": tar(validation),
        "ILSVRC2012_devkit_t12.tar.gz": devkit(wnids, labels),
    }
    project = study(tmp_path, "imagenet", files, 1000)
    project.set(models__net={"architecture": "timm/resnet18.a1_in1k"})
    project.run_here(monkeypatch, last="extract")
    predicted = project.array("artifacts/imagenet/outputs/net.zarr", "test_logits").argmax(axis=1)
    assert np.mean(
        predicted == project.array("data/imagenet/sample.zarr", "labels")
    ) == pytest.approx(0.793, abs=0.003)

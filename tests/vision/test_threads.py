"""Decoding uses every core and runs a bounded way ahead; tiny networks train on one thread."""

import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from humanprior import InputError
from humanprior.core import blocks
from humanprior.io.store import write_store
from humanprior.vision.containers import decode
from humanprior.vision.extract.device import batch_size
from humanprior.vision.extract.runner import Runner
from humanprior.vision.images import open_split
from humanprior.vision.models import training
from humanprior.vision.models.network import Network
from humanprior.vision.specs import Extraction, Model, Preprocessing, Training

both_paths = pytest.mark.parametrize("as_device", [False, True])


def runner_of(as_device, batch):
    """Its features are its input."""
    spec = Model(architecture="builtin/small_cnn", weights="x")
    network = Network(spec, [torch.nn.Flatten()], Preprocessing(px=8))
    runner = Runner(network, Extraction(device="cpu", batch=batch))
    runner.prefetches = as_device
    return runner


def noise(seed, size=(12, 9)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8))


@both_paths
def test_each_group_gets_its_own_rows_in_order(as_device):
    groups = [[partial(noise, 100 * count + i) for i in range(count)] for count in (45, 0, 1, 20)]
    first, empty, *rest = runner_of(as_device, 20).stream(groups)
    assert empty == {}
    alone = runner_of(False, 1)
    for found, group in zip([first, *rest], filter(None, groups), strict=True):
        np.testing.assert_array_equal(found["features"], alone(group)["features"])


def test_on_a_device_a_small_image_does_not_depend_on_its_batch():
    sizes = [(4, 4), (4, 4), (12, 9), (6, 6)]
    runner, images = runner_of(True, 4), [partial(noise, *pair) for pair in enumerate(sizes)]
    alone = np.concatenate([runner([image])["features"] for image in images])
    np.testing.assert_allclose(runner(images)["features"], alone, atol=1e-5)


def test_all_cores_decode_one_batch(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    everyone, threads = threading.Barrier(8, timeout=30), set()

    def meet():
        threads.add(threading.get_ident())
        everyone.wait()
        return noise(0)

    runner_of(True, 256)([meet] * 64)
    assert len(threads) == 8


def test_the_next_group_is_decoded_while_the_device_works():
    runner, is_decoded = runner_of(True, 16), threading.Event()
    forward = runner._network

    def wait_for_next(pixels):
        assert is_decoded.wait(30)
        return forward(pixels)

    runner._network = wait_for_next
    groups = [[partial(noise, 0)] * 16, [lambda: is_decoded.set() or noise(1)]]
    assert [len(found["features"]) for found in runner.stream(groups)] == [16, 1]


def test_a_device_has_its_next_batch_before_the_last_results_are_awaited(monkeypatch):
    events = []

    def fetch_later(results):
        events.append("start")
        return lambda: events.append("wait") or [x.numpy() for x in results]

    monkeypatch.setattr("humanprior.vision.extract.runner.fetch_later", fetch_later)
    list(runner_of(True, 4).stream([[partial(noise, 0)] * 8, [partial(noise, 1)] * 4]))
    assert events == ["start", "start", "wait", "start", "wait", "wait"]


@pytest.mark.parametrize(
    ("px", "gigabytes", "batch"),
    [(224, 80, 256), (224, 4, 64), (518, 80, 32), (32, 80, 1024), (518, 0, 1)],
)
def test_a_devices_batch_follows_the_images_size_and_the_free_memory(
    monkeypatch, px, gigabytes, batch
):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gigabytes * 2**30, 0))
    assert batch_size(torch.device("cuda"), px) == batch


def test_a_containers_quota_limits_the_cores(monkeypatch, request):
    request.addfinalizer(blocks._allowed_cores.cache_clear)
    blocks._allowed_cores.cache_clear()
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert blocks.cores() == 1


@both_paths
@pytest.mark.parametrize("size", [0, 16])
def test_few_groups_are_open_at_once(as_device, size):
    opened = []
    groups = (opened.append(i) or [partial(noise, 0)] * size for i in range(20))
    leads = [len(opened) - i for i, _ in enumerate(runner_of(as_device, 16).stream(groups), 1)]
    # A device also holds the batches that it has been given, and whose results are not back.
    assert 1 <= max(leads) <= (5 if as_device else 3)


@both_paths
def test_a_broken_image_is_named_after_the_groups_before_it(as_device):
    groups = [[partial(noise, 0)], [partial(decode, b"", "broken.png")], [partial(noise, 1)]]
    before = set(threading.enumerate())
    results = runner_of(as_device, 4).stream(groups)
    assert len(next(results)["features"]) == 1
    with pytest.raises(InputError, match=r"broken\.png"):
        next(results)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(("architecture", "threads"), [("small_cnn", 1), ("cifar_resnet", 2)])
def test_only_a_tiny_network_trains_on_one_thread(architecture, threads, tmp_path, monkeypatch):
    write_store(tmp_path / "i", "images", {"train_pixels": np.zeros((32, 32, 32, 3), np.uint8)})
    spec = Model(architecture=f"builtin/{architecture}", train=Training(batch=32))
    images, seen, before = open_split(tmp_path / "i", "train", Path()), [], torch.get_num_threads()
    monkeypatch.setattr(training, "_fit", lambda *_: seen.append(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        training.train(spec, spec.train, images, np.arange(32) % 10, torch.device("cpu"), Path())
        assert (seen, torch.get_num_threads()) == ([threads], 2)
    finally:
        torch.set_num_threads(before)

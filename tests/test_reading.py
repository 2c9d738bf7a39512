"""A file as people really save it gives the clean file's result, or a message that settles it."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from humanprior import CalibrationWarning, InputError
from humanprior.errors import quietly
from humanprior.io.inputs import Files, sample_of
from humanprior.io.reading.table import Options
from tests.helpers import simulate

CLASSES = ["cat", "NA", "Éclair", "None", "sea lion"]
WORLD = simulate(40, votes=4)
IDS = [f"img{i:03}.png" for i in range(40)]
PROBS = pd.DataFrame(WORLD.probs, columns=CLASSES)
NAMES = np.array(CLASSES)[WORLD.labels]
ANSWERS = np.array([np.repeat(CLASSES, row) for row in WORLD.votes])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PROBS.assign(id=IDS)[["id", *CLASSES]].to_csv("probs.csv", index=False)
    np.save("probs.npy", WORLD.probs)


def write(content, name="file.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(options=None, **files):
    files = {"probs": "probs.csv"} | files if "logits" not in files else files
    return sample_of(Files(**files, options=Options(**options or {})).read())


def probs_of(sample):
    weights = np.exp(sample.logits[:])
    return weights / weights.sum(axis=1, keepdims=True)


def csv(frame=PROBS, **options):
    return frame.to_csv(**{"index": False} | options)


SAVED_AS = {
    "plain": csv(),
    "tabs": csv(sep="\t"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "byte-order mark": csv().encode("utf-8-sig"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "UTF-16 without a mark": csv().encode("utf-16-be"),
    "Windows line ends": csv(lineterminator="\r\n"),
    "old Mac line ends": csv(lineterminator="\r"),
    "a title": "Model outputs, March\n\n" + csv(),
    "a padded title": "Model outputs,,,,\nExported:,2026-03-01,,,\n,,,,\n" + csv(),
    "Excel's sep line": "sep=;\n" + csv(sep=";"),
    "empty rows": csv().replace("\n", "\n,,,,\n\n", 5),
    "a trailing separator": csv().replace("\n", ",\n"),
    "a pandas index": csv(index=True),
    "an index saved twice": csv(PROBS.reset_index(names="Unnamed: 0"), index=True),
    "R's row names": csv(PROBS.set_axis(range(1, 41)), index=True)[1:],
    "spaces, case and accents": csv(
        PROBS.set_axis([" Cat ", "na", "eclair", "NONE", "Sea_Lion"], axis=1), sep=","
    ).replace(",", " , "),
    "other column order": csv(PROBS[CLASSES[::-1]]),
    "prefixes and notes": csv(
        PROBS.add_prefix("prob_").assign(label=WORLD.labels, confidence=0.5, note="x")
    ),
    "percentages": csv(100 * PROBS),
    "percent signs": csv(PROBS.map("{:.8%}".format)),
    "no header": csv(header=False),
    "numpy.savetxt": "# "
    + " ".join("abcde").translate(str.maketrans("abcde", "01234"))
    + "\n"
    + csv(header=False, sep=" ", float_format="%.18e"),
    "pandas' default header": csv(pd.DataFrame(WORLD.probs)),
    "pandas' default header and index": csv(pd.DataFrame(WORLD.probs), index=True),
    "numbered columns out of order": csv(pd.DataFrame(WORLD.probs)[[3, 1, 0, 4, 2]]),
}


@pytest.mark.filterwarnings("ignore:The first row of")
@pytest.mark.parametrize("case", SAVED_AS)
def test_scores_as_people_save_them(case):
    sample = read(probs=write(SAVED_AS[case]), classes=write("\n".join(CLASSES), "names.txt"))
    np.testing.assert_allclose(probs_of(sample), WORLD.probs, atol=1e-8)
    assert sample.classes == tuple(CLASSES)


def test_windows_1252_is_read_with_a_warning():
    with pytest.warns(CalibrationWarning, match="Windows-1252"):
        assert read(probs=write(csv().encode("cp1252"))).classes == tuple(CLASSES)


def test_rounded_rows_are_renormalised_but_a_missing_column_is_not():
    np.testing.assert_allclose(
        probs_of(read(probs=write(csv(PROBS.round(1))))), WORLD.probs, atol=0.1
    )
    with pytest.raises(InputError, match="sums to"):
        read(probs=write(csv(PROBS.round(2)[CLASSES[1:]])))


def test_every_binary_format():
    import torch
    from safetensors.torch import save_file as save_torch

    logits = torch.tensor(WORLD.logits).bfloat16()
    values = logits.float().numpy()
    np.savez_compressed("a.npz", logits=values, other=values + 1)
    save_file({"z": values, "y": WORLD.labels}, "a.safetensors")
    save_torch({"first": logits + 1, "logits": logits}, "half.safetensors")
    torch.save({"logits": logits.requires_grad_(), "labels": torch.tensor(WORLD.labels)}, "a.pt")
    zarr.save_array("array.zarr", values, zarr_format=2)
    zarr.save_group("group.zarr", logits=values, labels=WORLD.labels + 1)
    pd.DataFrame(values, columns=CLASSES, index=IDS).to_parquet("wide.parquet")
    pd.DataFrame({"logits": list(values), "label": WORLD.labels}).to_parquet("lists.parquet")
    np.save("wide.npy", np.asfortranarray(np.column_stack([WORLD.labels, values]).astype(">f8")))
    for name in [
        "a.npz",
        "a.safetensors::z",
        "half.safetensors",
        "a.pt",
        "array.zarr",
        "group.zarr",
        "wide.parquet",
        "lists.parquet",
        "wide.npy::1:",
    ]:
        np.testing.assert_array_equal(read(logits=name).logits[:], values, err_msg=name)
    for name in ("a.pt", "a.safetensors", "lists.parquet", "wide.npy::0"):
        np.testing.assert_array_equal(read(logits="a.npz", labels=name).labels, WORLD.labels)
    with pytest.raises(InputError, match=r"y, z\. Pick one: a\.safetensors::KEY"):
        read(logits="a.safetensors")


def test_the_real_densenet_file_works_unedited(mirror, cli):
    file = mirror / "densenet-bc-L190-k40.csv"
    found = json.loads(
        cli(f"evaluate --probs {file}::11:21 --labels {file}::0 --votes {file}::1:11 --json")
    )
    assert (found["accuracy"], found["nll_human"]) == pytest.approx((0.9668, 0.591), abs=0.001)
    assert "::11:21" in cli(f"evaluate --probs {file} --labels {file}::0", 2)


SHUFFLED = np.random.default_rng(0).permutation(40)
LABELS = {
    "names": "\n".join(NAMES),
    "names under a heading": "Animal\n" + "\n".join(name.upper() for name in NAMES),
    "numbers": csv(pd.DataFrame({"y": WORLD.labels})),
    "floats with an index": csv(pd.DataFrame({"label": WORLD.labels * 1.0}), index=True),
    "a nameless series": pd.Series(WORLD.labels).to_csv(),
    "joined on ids": csv(pd.DataFrame({"Label": NAMES, "File Name": IDS}).iloc[SHUFFLED]),
    "joined without a header": csv(
        pd.DataFrame({"a": IDS, "b": NAMES}).iloc[SHUFFLED], header=False
    ),
    "joined on paths": csv(
        pd.DataFrame({"path": [f"C:\\set\\{x.upper()}" for x in IDS], "label": NAMES}).iloc[
            SHUFFLED
        ]
    ),
    "under a title": "Labels, checked twice\n"
    + csv(pd.DataFrame({"id": IDS, "label": NAMES}).iloc[SHUFFLED]),
}


@pytest.mark.parametrize("case", LABELS)
def test_labels_as_people_save_them(case):
    np.testing.assert_array_equal(read(labels=write(LABELS[case])).labels, WORLD.labels)


def long_table(**renames):
    rows = [(IDS[i], f"person {a}", ANSWERS[i, a]) for a in range(4) for i in SHUFFLED]
    return pd.DataFrame(
        [*rows, (IDS[0], "person 9", "")], columns=["item", "annotator", "label"]
    ).rename(columns=renames)


def label_studio():
    def annotation(who, choice, **more):
        result = {"type": "choices", "from_name": "animal", "value": {"choices": [choice]}}
        return {
            "completed_by": who,
            "result": [result],
            "created_at": "2026-03-01T10:00:00Z",
        } | more

    return json.dumps(
        [
            {
                "id": 100 + int(i),
                "data": {"image": f"/data/upload/3/0a1b2c3d-{IDS[i]}"},
                "annotations": [
                    *map(annotation, range(4), ANSWERS[i]),
                    annotation(7, "cat", was_cancelled=True),
                ],
                "predictions": [annotation(0, "cat")],
            }
            for i in SHUFFLED
        ]
    )


BY_ANNOTATOR = pd.DataFrame(ANSWERS, columns=["Ana", "Ben", "Chi", "Dev"])
VOTES = {
    "counts.csv": csv(pd.DataFrame(WORLD.votes, columns=CLASSES)[CLASSES[::-1]].assign(total=4)),
    "counts with blanks.csv": csv(
        pd.DataFrame(WORLD.votes, columns=CLASSES).replace(0, "").assign(image=IDS).iloc[SHUFFLED]
    ),
    "counts without a header.csv": csv(pd.DataFrame(WORLD.votes), header=False),
    "shares.csv": csv(pd.DataFrame(WORLD.votes / 4, columns=CLASSES)),
    "annotators.csv": csv(
        BY_ANNOTATOR.assign(id=IDS, Eli="", Fay="-", label=NAMES, remark="ok").iloc[SHUFFLED]
    ),
    "annotators without ids.csv": csv(BY_ANNOTATOR),
    "numbered annotators.csv": csv(
        BY_ANNOTATOR.map(CLASSES.index).set_axis([f"rater_{i}" for i in range(4)], axis=1)
    ),
    "long.csv": csv(long_table()),
    "long with other names.csv": csv(
        long_table(item="Image ID", annotator="WorkerId", label="Answer"), sep=";", index=True
    ),
    "long without annotators.csv": csv(long_table().drop(columns="annotator")),
    "long without a header.csv": csv(long_table(), header=False),
    "export.json": label_studio(),
}


@pytest.mark.filterwarnings("ignore:.*not read as annotators. column .label., column .remark.")
@pytest.mark.parametrize("name", VOTES)
def test_votes_in_every_layout(name):
    found = read(votes=write(VOTES[name], name)).distribution("votes")
    np.testing.assert_allclose(found.toarray(), WORLD.votes / 4)


def test_votes_join_through_the_ids_of_the_labels():
    labels = write(csv(pd.DataFrame({"id": IDS, "label": NAMES})), "labels.csv")
    sample = read(
        probs="probs.npy",
        labels=labels,
        votes=write(VOTES["long.csv"]),
        classes=write("\n".join(CLASSES), "names.txt"),
    )
    np.testing.assert_array_equal(sample.votes.toarray(), WORLD.votes)


def test_unmatched_ids_are_reported_both_ways():
    table = pd.DataFrame({"id": [*IDS[2:], "stranger.png"], "label": [*NAMES[2:], "cat"]})
    with pytest.warns(CalibrationWarning) as caught:
        sample = read(labels=write(csv(table)))
    assert "stranger.png" in str(caught[0].message)
    assert "2 items (img000.png, img001.png)" in str(caught[1].message)
    np.testing.assert_array_equal(sample.labels, WORLD.labels[2:])
    np.testing.assert_allclose(probs_of(sample), WORLD.probs[2:])


FROM_ONE = np.minimum(WORLD.labels, 3) + 1
AMBIGUOUS = {
    "from one": ("labels", "\n".join(map(str, WORLD.labels + 1)), {"first_label": 1}, WORLD.labels),
    "from one, with no top class": (
        "labels",
        "\n".join(map(str, FROM_ONE)),
        {"first_label": 1},
        FROM_ONE - 1,
    ),
    "a shuffled index": (
        "labels",
        pd.Series(WORLD.labels, name="y").iloc[SHUFFLED].to_csv(),
        {"id_column": "index"},
        WORLD.labels,
    ),
    "five annotators": (
        "votes",
        csv(pd.DataFrame(np.tile(WORLD.labels, (5, 1)).T), header=False),
        {"votes_layout": "annotators"},
        5 * np.eye(5)[WORLD.labels],
    ),
    "thousands": (
        "votes",
        csv(pd.DataFrame(1000 * WORLD.votes, columns=CLASSES).map("{:,}".format)),
        {"decimal": "point"},
        1000 * WORLD.votes,
    ),
}


@pytest.mark.parametrize("case", AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(case):
    role, content, options, expected = AMBIGUOUS[case]
    files = {"probs": write(csv(), "plain.csv"), role: write(content)}
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        read(**files)
    found = getattr(read(options, **files), role)
    np.testing.assert_array_equal(found.toarray() if role == "votes" else found, expected)


def test_a_single_score_column():
    files = {"probs": write("score\n0.9\n0.25\n"), "classes": write("yes\nno\n", "names.txt")}
    with pytest.raises(InputError, match="--positive-class"):
        read(**files)
    np.testing.assert_allclose(
        probs_of(read({"positive_class": "yes"}, **files)), [[0.9, 0.1], [0.25, 0.75]]
    )


def test_classes_called_by_numbers_match_by_name():
    scores = write(csv(PROBS.set_axis([5, 4, 3, 2, 1], axis=1)), "scores.csv")
    np.save("labels.npy", 5 - WORLD.labels)
    np.testing.assert_array_equal(read(probs=scores, labels="labels.npy").labels, WORLD.labels)


@pytest.mark.parametrize(
    ("role", "content", "message"),
    [
        (
            "probs",
            csv().replace(repr(float(WORLD.probs[2, 1])), "oops"),
            "line 4, column 'NA': 'oops'",
        ),
        (
            "probs",
            csv().replace(repr(float(WORLD.probs[2, 1])), ""),
            "line 4, column 'NA': the cell is empty",
        ),
        ("probs", csv() + "1,2,3,4,5,6\n", "line 42: 6 cells"),
        (
            "logits",
            csv(pd.DataFrame(WORLD.logits).assign(extra=WORLD.labels)),
            "'extra' holds whole numbers",
        ),
        ("logits", "score\n" + "1,25\n-0,75\n" * 10, "decimal commas"),
        ("labels", "label\ncat\ncow\n" + "cat\n" * 38, "'cow'"),
        ("labels", "id,label\n" + "img000.png,cat\n" * 40, "repeated ids"),
        ("labels", "id,label\n" + "".join(f"x{i},cat\n" for i in range(40)), "No id of file.csv"),
        ("votes", csv(pd.DataFrame(WORLD.votes, columns=[*CLASSES[:4], "cow"])), "'cow'"),
        ("probs", "", "is empty"),
    ],
    ids=range(10),
)
def test_a_bad_table_names_the_place(role, content, message):
    with pytest.raises(InputError) as error:
        read(**{role: write(content)})
    assert message in str(error.value)


def npy_header(shape):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}".ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


def test_huge_claims_are_refused_before_allocating():
    import torch

    write(npy_header((10**9, 10**5)), "a.npy")
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("logits.npy", npy_header((10**7, 10**3)))
    zarr.create_array("a.zarr", shape=(10**12, 10), chunks=(10, 10), dtype="f4")
    zarr.create_array("b.zarr", shape=(10**7, 10**5), chunks=(1, 1), dtype="f4")
    torch.save(torch.zeros(1, 1).expand(10**7, 10**5), "a.pt")
    for name in ("a.npy", "a.npz", "a.zarr", "b.zarr", "a.pt"):
        with pytest.raises(InputError, match=r"claims|limit|missing or empty"):
            read(logits=name)


def test_nothing_is_unpacked_or_unpickled(tmp_path, capsys):
    import torch

    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.write("probs.npy", "../../escape.npy")
    assert len(read(probs="a.npz")) == 40
    assert not list(tmp_path.parent.parent.glob("**/escape.npy"))
    torch.save({"logits": Path("x")}, "a.pt")
    with pytest.raises(InputError, match="pickles are never loaded"):
        read(logits="a.pt")


TOKENS = st.sampled_from(
    [
        *",;\t\n\r\"' .%-#|\0\ufeff",
        "0",
        "1",
        "0.5",
        "1e999",
        "nan",
        "id",
        "label",
        "cat",
        "NA",
        "sep=",
        "item",
        "img000.png",
        "[",
        "{}",
    ]
)


@settings(max_examples=1500)
@given(st.sampled_from([*SAVED_AS.values(), *LABELS.values(), *VOTES.values()]), st.data())
def test_fuzzed_text_is_read_or_refused_but_never_crashes(original, data):
    content = (original if isinstance(original, bytes) else original.encode())[
        : data.draw(st.sampled_from([0, 60, 300, None]))
    ]
    for _ in range(data.draw(st.integers(0, 4))):
        at = data.draw(st.integers(0, min(len(content), 200)))
        content = (
            content[:at]
            + "".join(data.draw(st.lists(TOKENS, max_size=6))).encode()
            + content[at + data.draw(st.integers(0, 20)) :]
        )
    role = data.draw(st.sampled_from(["probs", "logits", "labels", "votes", "features", "classes"]))
    name = write(content, "file.json" if original is VOTES["export.json"] else "file.csv")
    options = data.draw(
        st.sampled_from(
            [
                {},
                {},
                {"header": "no"},
                {"votes_layout": "long"},
                {"decimal": "comma"},
                {"positive_class": "1"},
            ]
        )
    )
    try:
        with quietly():
            sample = read(
                options,
                **{role: name + data.draw(st.sampled_from(["", "", "::0", "::1:", "::a*"]))},
            )
    except InputError:
        return
    assert not np.isnan(sample.logits[:]).any()


@settings(max_examples=600)
@given(st.sampled_from([".npy", ".npz", ".safetensors", ".parquet"]), st.data())
def test_fuzzed_binary_files_never_crash(suffix, data):
    np.savez("probs.npz", probs=WORLD.probs)
    save_file({"probs": WORLD.probs}, "probs.safetensors")
    if not Path("probs.parquet").exists():
        PROBS.to_parquet("probs.parquet")
    content = bytearray(Path(f"probs{suffix}").read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        content[data.draw(st.integers(-150, 150))] = data.draw(st.integers(0, 255))
    try:
        sample = read(probs=write(bytes(content), f"file{suffix}"))
    except InputError:
        return
    assert np.isfinite(sample.logits[:]).all()

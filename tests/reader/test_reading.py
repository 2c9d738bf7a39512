"""A file as people really save it gives the clean file's result, or a message that settles it."""

import json

import numpy as np
import pandas as pd
import pytest
import zarr
from safetensors.numpy import save_file

from humanprior import CalibrationWarning, InputError
from tests.reader.saved_files import (
    CLASSES,
    IDS,
    LABELS,
    NAMES,
    PROBS,
    SAVED_AS,
    SHUFFLED,
    VOTES,
    WORLD,
    csv,
    probs_of,
    read,
    write,
)

pytestmark = pytest.mark.usefixtures("saved_probs")


@pytest.mark.filterwarnings("ignore:The first row of")
@pytest.mark.parametrize("case", SAVED_AS)
def test_scores_as_people_save_them(case):
    sample = read(probs=write(SAVED_AS[case]), classes=write("\n".join(CLASSES), "names.txt"))
    np.testing.assert_allclose(probs_of(sample), WORLD.probs, atol=1e-8)
    assert sample.classes == tuple(CLASSES)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1252", CLASSES), ("shift_jis", [*"猫犬鳥魚馬"]), ("cp1251", [*"абвгд"])],
)
def test_text_that_is_not_unicode_is_read_only_in_the_encoding_that_is_named(
    encoding, names, capsys
):
    name = write(csv(PROBS.set_axis(names, axis=1)).encode(encoding))
    with pytest.raises(InputError, match=r"Save it as UTF-8.*file\.csv::encoding="):
        read(probs=name)
    assert read(probs=f"{name}::encoding={encoding}").classes == tuple(names)
    assert f"::encoding={encoding},item=" in capsys.readouterr().err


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
    alone = json.loads(cli(f"evaluate --probs {file} --labels {file}::0 --json"))
    assert alone["nll"] == found["nll"]


@pytest.mark.parametrize("case", LABELS)
def test_labels_as_people_save_them(case):
    np.testing.assert_array_equal(read(labels=write(LABELS[case])).labels, WORLD.labels)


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


@pytest.mark.parametrize(("header", "name"), [(True, "extra"), (False, "5")])
def test_whole_numbers_are_no_logits_and_that_is_said(header, name, capsys):
    table = pd.DataFrame(WORLD.logits).assign(extra=WORLD.labels)
    sample = read(logits=write(csv(table, header=header)))
    np.testing.assert_array_equal(sample.logits, WORLD.logits)
    assert f"not used: {name}" in capsys.readouterr().err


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
        ("logits", ",".join(map(str, range(200_001))) + "\n1,2\n", "Line 1 of file.csv claims"),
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

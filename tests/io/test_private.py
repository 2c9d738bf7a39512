"""Credentials and this machine's folders stay out of what people share."""

import pytest

from humanprior import InputError
from humanprior.io.private import without_folders
from humanprior.io.settings import parse_yaml


@pytest.mark.parametrize(
    "url",
    [
        "https://ana:hunter2@example.com/w.pt",
        "https://hunter2@example.com/w.pt",
        "https://ana:a/hunter2@example.com:8080/w.pt::model",
        "tcp://ana:hunter2@example.com:8786",
        "https://example.com/w.pt?download=1&access_token=hunter2",
        "https://example.com/w.pt?X-Amz-Expires=60&X-Amz-Signature=hunter2",
        "https://example.com/w.pt?sv=2024&sig=hunter2",
        "https://example.com/w.pt?t=hunter2a8Xk29fjq0LmZ71bc",
    ],
)
@pytest.mark.parametrize(
    "layout", ["models:\n  a:\n    weights: URL", "a:\n  - b: [x, 'URL']", "pins:\n  'URL': 1"]
)
def test_a_secret_anywhere_in_params_is_refused_and_not_repeated(url, layout):
    with pytest.raises(InputError, match=r"params\.yaml has a password.*\.netrc") as error:
        parse_yaml(layout.replace("URL", url), "params.yaml")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/w.pt?download=true",
        "https://example.com:8080/net@v2/w.pt",
        "https://[::1]:8080/net@v2/w.pt",
        "https://example.com/uc?export=download&id=1a2B3c4D5e6F7g8H9i0JkLmNoP",
        "hf://owner/repo@v2/tokenizer.json",
        "mirror://w@2x.pt",
    ],
)
def test_an_address_without_a_secret_is_taken(url):
    assert parse_yaml(f"weights: '{url}'", "params.yaml") == {"weights": url}


def test_only_this_machines_folders_are_cut(tmp_path):
    (folder := tmp_path / "my data").mkdir()
    text = f"{folder}/a.csv and '{folder}/b.csv::x' differ in {folder}."
    assert without_folders(text) == "a.csv and 'b.csv::x' differ in my data."
    kept = f"Class /m/09x0r, 3/4 of inputs/a.csv and https://example.com{tmp_path}/a"
    assert without_folders(kept) == kept

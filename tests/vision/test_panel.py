import numpy as np
from sklearn.datasets import load_digits

from humanprior.paper.datasets.digits import Digits, simulated_answers
from humanprior.reader.datasets import Folders


def test_the_panel_disagrees_and_is_marked_as_simulated(tmp_path):
    found, _ = Digits(kind="digits", annotators=6).load(Folders(tmp_path, tmp_path))
    votes, labels = found.votes.toarray(), found.labels
    assert found.simulated_votes
    assert set(votes.sum(axis=1)) == {6}
    assert 0.5 < votes[np.arange(len(labels)), labels].mean() / 6 < 0.95
    assert all(name.startswith("simulated") for name in found.answers.annotator)
    assert Digits(kind="digits").load(Folders(tmp_path, tmp_path))[0].votes is None


def test_the_panel_never_sees_a_test_label():
    digits, train, test = load_digits(), np.arange(300), np.arange(300, 500)
    hidden = np.where(np.arange(len(digits.target)) < 300, digits.target, 0)
    seen, unseen = (
        simulated_answers(digits.images / 16, labels, train, test, 4).label
        for labels in (digits.target, hidden)
    )
    np.testing.assert_array_equal(seen, unseen)

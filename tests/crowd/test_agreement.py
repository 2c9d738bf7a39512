import krippendorff
import numpy as np
import pytest

from humanprior.crowd.agreement import annotator_groups, krippendorff_alpha
from humanprior.crowd.panel import Panel
from humanprior.data.targets import Answers


def panel_of(sheet, n_classes):
    """From a row for each item and a column for each annotator, with -1 for no answer."""
    item, who = np.nonzero(sheet >= 0)
    shape = len(sheet), n_classes
    return Panel.of(Answers(shape, item, sheet[item, who], np.ones(len(item)), who.astype(str)))


def sheet_of(seed, n, care, k=3, gaps=0.0, other_view=0.0):
    """The odd annotators draw another true class for a share `other_view` of the items."""
    rng, shape = np.random.default_rng(seed), (n, len(care))
    truth = rng.integers(k, size=(n, 1))
    other = np.where(rng.random((n, 1)) < other_view, rng.integers(k, size=(n, 1)), truth)
    seen = np.where(np.arange(len(care)) % 2, other, truth)
    said = np.where(rng.random(shape) < care, seen, rng.integers(k, size=shape))
    return np.where(rng.random(shape) < gaps, -1, said)


@pytest.mark.parametrize(("k", "gaps"), [(2, 0), (3, 0.5), (7, 0.7)])
def test_alpha_equals_the_krippendorff_package(k, gaps):
    sheet = sheet_of(k, 200, np.linspace(0.2, 0.9, 6), k, gaps)
    given = np.where(sheet < 0, np.nan, sheet).T
    expected = krippendorff.alpha(given, level_of_measurement="nominal")
    panel = panel_of(sheet, k)
    counts = Answers((200, k), panel.item, panel.label, panel.count)
    for found in map(krippendorff_alpha, (panel, Panel.of(counts))):
        assert found.alpha == pytest.approx(expected, abs=1e-12)
        assert found.items == ((sheet >= 0).sum(axis=1) > 1).sum()


@pytest.mark.parametrize(("n", "care"), [(40, 0.7), (60, 0.99), (300, 0.4)])
def test_the_interval_covers_the_true_alpha(n, care):
    found = [krippendorff_alpha(panel_of(sheet_of(s, n, [care] * 3), 3)) for s in range(200)]
    assert 0.9 <= np.mean([x.low <= care**2 <= x.high for x in found]) <= 0.995


def test_there_is_no_alpha_without_second_answers_or_a_second_class():
    assert krippendorff_alpha(panel_of(sheet_of(0, 100, [0.8]), 3)) is None
    assert krippendorff_alpha(panel_of(np.zeros((100, 3), int), 3)) is None


def test_two_views_are_found():
    groups = annotator_groups(panel_of(sheet_of(0, 800, [0.85] * 8, gaps=0.4, other_view=0.4), 3))
    assert [group.tolist() for group in groups] == [list("0246"), list("1357")]


@pytest.mark.parametrize("care", [[0.95, 0.5] * 3, [0.9, 0] * 4, [0.7] * 6, [1] * 4])
def test_skill_alone_makes_no_groups(care):
    for seed in range(10):
        assert annotator_groups(panel_of(sheet_of(seed, 500, care, gaps=0.2), 3)) is None

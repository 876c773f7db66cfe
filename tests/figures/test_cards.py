import numpy as np
import pytest

import fieldlab as fl
from fieldlab.clustering.group import FilterGroup
from fieldlab.figures.cards import lay_out, sections_at


def overlaps(rectangles):
    starts, ends = rectangles[:, :2], rectangles[:, :2] + rectangles[:, 2:]
    meet = ((starts[:, None] < ends - 1e-9) & (starts < ends[:, None] - 1e-9)).all(axis=2)
    return int(meet.sum()) - len(rectangles)


@pytest.mark.parametrize("seed", range(12))
def test_every_cluster_is_one_card_that_holds_its_members_and_nothing_overlaps(seed):
    random = np.random.default_rng(seed)
    units = [1, 2, 30, 150][seed % 4]
    tree = FilterGroup(random.normal(size=(units, 6)).astype(np.float32)).tree
    width = random.integers(120, 900)
    for count in {1, units, *random.integers(1, units + 1, 4).tolist()}:
        layout = lay_out(sections_at(tree, count), units, width, (30, 34), 3, 20)
        clusters = tree.clusters(fl.Cut(keep=count))
        fused = {
            tuple(np.flatnonzero(clusters == c)) for c in np.flatnonzero(np.bincount(clusters) > 1)
        }
        assert {tuple(np.sort(members)) for members in layout.members} == fused
        pictures = np.concatenate([layout.tiles, layout.heads])
        assert overlaps(pictures) == overlaps(layout.cards) == 0
        assert (pictures[:, :2] + pictures[:, 2:] <= (width, layout.height)).all()
        for card, members in zip(layout.cards, layout.members, strict=True):
            assert overlaps(np.vstack([card, layout.tiles])) == 2 * len(members)


def test_a_new_card_comes_after_the_old_ones(random):
    tree = FilterGroup(random.normal(size=(60, 6)).astype(np.float32)).tree
    for count in range(59, 20, -1):
        before, after = (
            [card[0] for card in sections_at(tree, n)[0].cards] for n in (count, count - 1)
        )
        assert [first for first in before if first in after] == after[: len(before)]

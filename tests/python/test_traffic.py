"""What the losses cost on a device without kernels. These are counts, not times."""

import pytest
from traffic import contenders, count

SHAPE = 256, 1000
# In input-sizes. The guarantees that torch's forms lack take these passes; see docs/performance.md.
FLOORS = {"mse": 7, "huber": 7, "binary_cross_entropy": 13, "categorical_cross_entropy": 19}
FLOORS["logits: ce, multi-label"] = 25


@pytest.mark.parametrize("row", list(contenders(SHAPE[1])), ids=lambda row: row[0])
def test_moves_little_more_than_the_plain_formula(row):
    name, ours, typed, _, _, labels = row
    allowed = FLOORS.get(name, 1.25 * count(typed, SHAPE, labels).moved)
    assert count(ours, SHAPE, labels).moved <= allowed + 0.05

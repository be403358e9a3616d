"""The figure of a chain."""

import io

import numpy as np
from numpy.testing import assert_allclose

import hastings as hs


def test_the_panels_show_the_chain_and_labels_stay_text():
    P = (np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2
    figure = hs.MarkovChain(P, ["$x_{", "$a$", "<script>"]).plot()
    figure.savefig(io.BytesIO(), format="png")
    matrix, flows, eigenvalues, distances = figure.axes
    assert_allclose(matrix.images[0].get_array(), P)
    assert [label.get_text() for label in matrix.get_xticklabels()] == [r"\$x_{", r"\$a\$", "<script>"]
    assert "unbalanced" in flows.get_title("left")
    assert_allclose(np.hypot(*eigenvalues.collections[0].get_offsets().T), [1, 0.5, 0.5])
    times, distance = distances.lines[0].get_data()
    assert_allclose(distance, 2 / 3 * 0.5**times)


def test_a_large_chain_is_shown_in_blocks():
    chain = hs.transition_matrix(hs.targets.PlanckMode(1), range(2000), move=hs.proposals.Lattice())
    matrix, flows = chain.plot().axes[:2]
    assert_allclose(matrix.images[0].get_array().sum(axis=1), np.ones(200))
    assert_allclose(flows.images[0].get_array().sum(), 1)

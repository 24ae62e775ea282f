import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nearword.index.search import scan, scoring


@given(
    size=st.sampled_from([1, 7, 300, 9000]),
    queries=st.sampled_from([1, 2, 9]),
    k=st.sampled_from([1, 4, 50, 400]),
    step=st.sampled_from([16, 1000, scan.STEP]),
    seed=st.integers(0, 99),
)
def test_blocks_ties_and_bans_give_what_a_full_sort_gives(size, queries, k, step, seed):
    rng = np.random.default_rng(seed)
    # Small whole numbers make products exact, and ties common.
    columns = rng.integers(-4, 5, (3, size)).astype(np.float32)
    asked = rng.integers(-4, 5, (queries, 3)).astype(np.float32)
    banned = np.unique(rng.integers(size + 5, size=size // 3))  # some lie beyond the candidates
    candidates = scan.Candidates(columns, np.ones(size), banned)

    rows, scores = scan.best(scoring.cosines(asked), queries, candidates, k, step)

    products = asked @ columns
    products[:, banned[banned < size]] = -np.inf
    order = np.argsort(-products, kind="stable")[:, :k]
    np.testing.assert_array_equal(scores, np.take_along_axis(products, order, 1))
    np.testing.assert_array_equal(rows[scores > -np.inf], order[scores > -np.inf])

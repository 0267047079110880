import sys

import pytest

import backstory

FILES = {
    "shop.py": """
        def net(prices):
            return sum(prices) / len(prices)

        def discount(price):
            if price > 100:
                return price + 10
            return price
    """,
    "tests/test_shop.py": """
        import unittest
        from shop import discount, net

        def test_small():
            assert discount(net([5])) == 5

        def test_large():
            assert discount(net([200])) == 190

        class Empty(unittest.TestCase):
            def test_empty(self):
                net([])
    """,
}


@pytest.mark.parametrize(("test", "cause"), [("test_large", "discount"), ("Empty::test_empty", "net")])
def test_the_faulty_function_comes_first(project, test, cause):
    project.commit("Add the shop", FILES)
    with backstory.Workspace(project.root) as ws:
        found = ws.explain(f"tests/test_shop.py::{test}", python=sys.executable, yes=True)
    assert found.suspects[0].symbol == cause
    assert len(found.memories) == 1
    assert project.status() == "?? .backstory/"

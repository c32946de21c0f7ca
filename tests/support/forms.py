"""The two normal forms, for tests of what holds in both."""

import pytest

ANY_ORDER = "normalize{any-order verify}"

in_both_forms = pytest.mark.parametrize("any_order", [False, True], ids=["kept", "any-order"])


def normalize(any_order):
    return ANY_ORDER if any_order else "normalize"

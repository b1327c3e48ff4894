"""The binding refuses an array that the runtime would misread."""

import sys

import numpy as np
import pytest

from blasprobe.ad.native import rules
from tests.support.ad_numpy import on_openblas  # noqa: F401

DOUBLE = rules[np.dtype(float)]


def transposed(a, m=2):
    b = np.zeros((2, 2), order="F")
    DOUBLE.transpose(m=m, n=2, a=a, b=b)
    return b


def test_a_matrix_with_a_leading_dimension_is_taken_as_it_is():
    a = np.asfortranarray(np.arange(6.0).reshape(3, 2))[:2]
    references = sys.getrefcount(a)
    assert transposed(a).tolist() == [[0, 2], [1, 3]]
    assert sys.getrefcount(a) == references


@pytest.mark.parametrize(
    ("a", "complaint"),
    [
        (np.ones((2, 2), np.complex64, order="F"), "a has the wrong type"),
        (np.ones((2, 2), ">f8", order="F"), "a has the wrong type"),
        (np.ones((2, 2)), "a has the wrong layout"),
        (np.ones(4), "a has the wrong layout"),
        ([[1.0, 1.0], [1.0, 1.0]], "bytes-like"),
    ],
)
def test_any_other_is_refused(a, complaint):
    with pytest.raises(TypeError, match=complaint):
        transposed(a)


def test_a_size_is_an_integer():
    with pytest.raises(TypeError):
        transposed(np.ones((2, 2), order="F"), m=2.0)

import pytest

from spnopt.solving.search import warmup


@pytest.fixture(autouse=True, scope="module")
def load_kernels():
    warmup.load_kernels()

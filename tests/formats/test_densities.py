import pytest
from scipy import stats

from spnopt.formats import densities as d


@pytest.mark.parametrize(
    ("density", "reference"),
    [
        (d.Normal(1.0, 0.5), stats.norm(1, 0.5).logpdf),
        (d.LogNormal(0.0, 0.5), stats.lognorm(0.5).logpdf),
        (d.Laplace(1.0, 3.0), stats.laplace(1, 3).logpdf),
        (d.Gamma(2.5, 4.0), stats.gamma(2.5, scale=0.25).logpdf),
        (d.Gamma(1.0, 4.0), stats.expon(scale=0.25).logpdf),
        (d.Uniform(0.0, 2.0), stats.uniform(0, 2).logpdf),
        (d.Poisson(1.5), stats.poisson(1.5).logpmf),
        (
            d.Histogram((0, 2, 7), (0.25, 0.1)),
            stats.rv_histogram(([1, 1], [0, 2, 7]), density=False).logpdf,
        ),
    ],
)
def test_densities_match_scipy(density, reference):
    for x in (-1.0, 0.0, 0.3, 2.0, 7.0, 40.0):
        assert density.log_density(x) == pytest.approx(reference(x))

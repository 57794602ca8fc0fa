"""Live models against their libraries' likelihoods. See docs/architecture.md to run these."""

import itertools

import numpy as np
import pytest

import spnopt
from spnopt import Problem, SpnoptError

libraries = pytest.mark.libraries
needs_torch = pytest.mark.torch


def generate_rows(variable_count=8, value_count=2, row_count=300, missing_rate=0.0):
    """Columns that depend on a hidden class."""
    rng = np.random.default_rng(0)
    bias = rng.uniform(0.1, 0.9, (3, variable_count))[rng.integers(3, size=row_count)]
    data = rng.binomial(value_count - 1, bias).astype(float)
    data[rng.random(data.shape) < missing_rate] = np.nan
    return data


def assert_likelihoods(model, data, expected):
    circuit = spnopt.from_model(model)
    actual = circuit.log_probabilities(data) + circuit.log_total
    assert actual == pytest.approx(np.ravel(expected), abs=1e-4)
    return circuit


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


def test_rejects_unsupported_objects(figure1):
    assert spnopt.from_model(figure1) is figure1
    with pytest.raises(SpnoptError, match=r"a str is not a model.*spnopt\.load"):
        spnopt.from_model("net.spn")


@libraries
class TestLegacySPFlow:
    def check_likelihoods(self, model, data, directory, check_text=True):
        from spn.algorithms.Inference import log_likelihood
        from spn.io.Text import spn_to_str_equation, to_JSON

        expected = log_likelihood(model, data).ravel()
        circuit = assert_likelihoods(model, data, expected)
        for write in (to_JSON, spn_to_str_equation)[: 1 + check_text]:
            (directory / "net").write_text(write(model))
            assert_likelihoods(spnopt.load(directory / "net"), data, expected)
        return circuit

    def test_parametric_leaves(self, tmp_path):
        from spn.structure.leaves.parametric import Parametric as P

        def build_component(p):
            return (
                P.Bernoulli(p, scope=0)
                * P.Categorical(np.array([p, 0.9 - p, 0.1]), scope=1)
                * P.Gaussian(p, 2.0, scope=2)
                * P.Gamma(2 + p, 3.0, scope=3)
                * P.LogNormal(p, 0.5, scope=4)
                * P.Exponential(p, scope=5)
                * P.Poisson(3 * p, scope=6)
            )

        data = generate_rows(7, row_count=30, missing_rate=0.2) + np.array(
            [0, 1, 0.3, 0.5, 0.5, 0.5, 2]
        )
        data[:, 3] = np.nan_to_num(data[:, 3], nan=1.5)  # the library sums a Gamma out to e, not 1
        circuit = self.check_likelihoods(
            0.3 * build_component(0.2) + 0.7 * build_component(0.6), data, tmp_path
        )
        assert Problem(circuit, ["x0"], {"x2": 0.5}).solve().assignment == {"x0": 0}
        with pytest.raises(SpnoptError, match="x2 is continuous"):
            Problem(circuit, ["x2"])

    def test_histograms(self, tmp_path):
        from spn.structure.Base import Context
        from spn.structure.leaves.histogram.Histograms import create_histogram_leaf
        from spn.structure.StatisticalTypes import MetaType

        data = generate_rows(2, 4) + np.outer(np.linspace(0, 1, 300), [0, 1])
        context = Context(meta_types=[MetaType.DISCRETE, MetaType.REAL]).add_domains(data)
        a, b = (create_histogram_leaf(data[:, [v]], context, [v]) for v in (0, 1))
        circuit = self.check_likelihoods(
            a * b, np.vstack([data[:30], [1, 99.0]]), tmp_path, check_text=False
        )
        assert circuit.variables["x0"].values == (0, 1, 2, 3)

    def test_chow_liu_tree(self, tmp_path):
        from spn.structure.leaves.cltree.CLTree import CLTree
        from spn.structure.leaves.cltree.MLE import update_cltree_parameters_mle

        data = generate_rows(5).astype(int)
        tree = CLTree([0, 1, 2, 3, 4], data)
        update_cltree_parameters_mle(tree, data)
        tree.id = 0
        self.check_likelihoods(tree, data[:30], tmp_path, check_text=False)


@libraries
@pytest.mark.parametrize(
    "leaf", ["Bernoulli", "Categorical", "Gaussian", "Isotonic", "Uniform", "clt"]
)
def test_deeprob(leaf, tmp_path):
    from deeprob.spn.algorithms.inference import log_likelihood
    from deeprob.spn.learning.learnspn import learn_spn
    from deeprob.spn.structure import leaf as leaves
    from deeprob.spn.structure.io import save_spn_json

    kind = getattr(leaves, "Bernoulli" if leaf == "clt" else leaf)
    data, domain = generate_rows(), [0, 1]
    if leaf not in ("Bernoulli", "clt"):
        data, domain = generate_rows(value_count=3) * 10, [0, 10, 20]
    if leaf in ("Gaussian", "Isotonic", "Uniform"):
        data, domain = data + np.random.default_rng(0).uniform(0, 9, data.shape), (0.0, 30.0)
    options = {"learn_leaf": "binary-clt"} if leaf == "clt" else {}
    model = learn_spn(
        data.astype(np.float32), [kind] * 8, [domain] * 8, split_rows="kmeans", split_cols="random",
        min_rows_slice=100, random_state=0, verbose=False, **options,
    )  # fmt: skip
    data = (
        data[:40] if isinstance(domain, list) else np.linspace(8.1, 16.3, 40 * 8).reshape(8, -1).T
    )
    data[::2, ::3] = np.nan
    expected = log_likelihood(model, data.astype(np.float32))
    assert_likelihoods(model, data, expected)
    save_spn_json(model, str(tmp_path / "net.json"))
    assert_likelihoods(spnopt.load(tmp_path / "net.json"), data, expected)


@needs_torch
class TestSPFlow:
    @pytest.fixture(autouse=True)
    def import_library(self, torch):
        self.torch = torch

    def create_leaf(self, columns, channels=3, repetitions=1, kind="Bernoulli", **options):
        from spflow.meta import Scope
        from spflow.modules import leaves

        return getattr(leaves, kind)(Scope(list(columns)), channels, repetitions, **options)

    def check_likelihoods(self, model, data=None):
        data = generate_rows(row_count=30, missing_rate=0.2) if data is None else data
        expected = model.log_likelihood(self.torch.tensor(data).float()).detach().numpy()
        return assert_likelihoods(model, data, expected)

    def add_root_sum(self, module):
        from spflow.modules.products import Product
        from spflow.modules.sums import Sum

        return Sum(Product(module), out_channels=1)

    @pytest.mark.parametrize(
        "kind",
        [
            "Categorical",
            "Binomial",
            "Normal",
            "LogNormal",
            "Laplace",
            "Gamma",
            "Exponential",
            "Poisson",
            "Uniform",
        ],
    )
    def test_leaves(self, kind):
        ones = self.torch.ones(3, 3, 1)
        options = {
            "Categorical": {"K": 4},
            "Binomial": {"total_count": 3 * ones},
            "Uniform": {"low": 0 * ones, "high": 3 + self.torch.rand(3, 3, 1)},
        }
        leaf = self.create_leaf([2, 0, 1], kind=kind, **options.get(kind, {}))
        self.check_likelihoods(self.add_root_sum(leaf), generate_rows(3, 3, 30, 0.2) + 1)

    @pytest.mark.parametrize("outer", [False, True])
    def test_rat_spn(self, outer):
        from spflow.zoo.rat import RatSPN

        self.check_likelihoods(
            RatSPN([self.create_leaf(range(8), 2, 2)], 1, 2, 2, 2, outer_product=outer)
        )

    @pytest.mark.parametrize("layer", ["linsum", "einsum"])
    @pytest.mark.parametrize("structure", ["top-down", "bottom-up"])
    def test_einet(self, layer, structure):
        from spflow.zoo.einet import Einet

        self.check_likelihoods(
            Einet([self.create_leaf(range(8), 3, 2)], 1, 2, 3, 2, 2, layer, structure)
        )

    def test_learned_models(self):
        from spflow.learn.cnet import learn_cnet
        from spflow.learn.learn_spn import learn_spn
        from spflow.zoo.hclt import learn_hclt_binary

        data = self.torch.tensor(generate_rows()).float()
        self.check_likelihoods(
            learn_spn(data, self.create_leaf(range(8), 1), min_instances_slice=150)
        )
        self.check_likelihoods(learn_cnet(data, cardinalities=2, min_instances_slice=150))
        self.check_likelihoods(learn_hclt_binary(data, num_hidden_cats=3, init="random"))

    def test_wrappers(self):
        from spflow.modules.wrapper.image_wrapper import ImageWrapper
        from spflow.zoo.naive_bayes import NaiveBayes

        model = NaiveBayes([self.create_leaf(range(8))], num_classes=3)
        marginals = self.check_likelihoods(model).marginals()
        assert spnopt.from_model(ImageWrapper(model, 1, 2, 4)).marginals() == marginals

    def test_splits_and_elementwise_layers(self):
        from spflow.modules.ops.split_by_index import SplitByIndex
        from spflow.modules.ops.split_interleaved import SplitInterleaved
        from spflow.modules.products import ElementwiseProduct, OuterProduct
        from spflow.modules.sums import ElementwiseSum

        mixed = ElementwiseSum(
            [self.create_leaf(range(8)), self.create_leaf(range(8), 1)], out_channels=2
        )
        halved = ElementwiseProduct(SplitByIndex(mixed, [[0, 5, 6, 2], [7, 1, 3, 4]]))
        self.check_likelihoods(self.add_root_sum(OuterProduct(SplitInterleaved(halved))))

    def test_bernoulli_with_infinite_logit(self):
        """SPFlow itself cannot evaluate this leaf."""
        leaf = self.create_leaf([0], 1)
        leaf.logits.data.fill_(self.torch.inf)
        assert spnopt.from_model(leaf).marginals() == {"x0": {0: 0, 1: 1}}

    def test_rejects_multiple_outputs_and_unsupported_leaves(self):
        with pytest.raises(SpnoptError, match="3 outputs"):
            spnopt.from_model(self.create_leaf([0]))
        with pytest.raises(SpnoptError, match="its Geometric: unsupported kind of leaf"):
            spnopt.from_model(self.add_root_sum(self.create_leaf([0], kind="Geometric")))


@needs_torch
@pytest.mark.parametrize(("fold", "optimize"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(
    ("leaf", "layer", "activation"),
    [
        ("categorical", "cp", "softmax"),
        ("binomial", "tucker", "softplus"),
        ("gaussian", "cp-t", "softmax"),
        ("embedding", "cp", "softmax"),
    ],
)
def test_cirkit(leaf, layer, activation, fold, optimize, torch):
    from cirkit.pipeline import PipelineContext
    from cirkit.templates.data_modalities import image_data
    from cirkit.templates.utils import Parameterization

    weights = Parameterization(activation=activation, initialization="normal")
    symbolic = image_data(
        (1, 2, 3), "quad-graph", input_layer=leaf, num_input_units=2, sum_product_layer=layer,
        num_sum_units=2, sum_weight_param=weights,
        input_params={"weight": weights} if leaf == "embedding" else None,
    )  # fmt: skip
    model = PipelineContext("torch", semiring="lse-sum", fold=fold, optimize=optimize).compile(
        symbolic
    )
    data = generate_rows(6, 3, 20) + (0 if leaf == "gaussian" else 120)
    assert_likelihoods(model, data, model.double()(torch.tensor(data)).detach().numpy())
    with pytest.raises(SpnoptError, match="pass the compiled circuit"):
        spnopt.from_model(symbolic)


@needs_torch
class TestPyJuice:
    """PyJuice evaluates only on a GPU, so these compute its sums from its parameters."""

    @pytest.fixture(autouse=True)
    def import_library(self, torch):
        import pyjuice

        self.juice, self.torch = pyjuice, torch

    def test_a_tied_hmm_equals_the_forward_algorithm(self):
        step, emit, start = (self.torch.rand(n).softmax(-1) for n in [(4, 4), (4, 3), (4,)])
        model = self.juice.structures.HMM(5, 4, 3, block_size=2, alpha=step, beta=emit, gamma=start)
        data, expected = generate_rows(5, 3, 20).astype(int), []
        for row in data:
            belief = start * emit[:, row[0]]
            for value in row[1:]:
                belief = (belief @ step) * emit[:, value]
            expected.append(belief.sum().log())
        assert_likelihoods(model, data, expected)

    def test_literals_and_a_deep_chain(self):
        juice, length = self.juice, 1500

        def create_literal(v):
            return juice.inputs(v, 1, dist=juice.distributions.Literal(v % 2))

        model = create_literal(0)
        for v in range(1, length):
            model = juice.summate(juice.multiply(model, create_literal(v)), num_node_blocks=1)
            model.set_params(self.torch.ones(1, 1))
        assert_likelihoods(model, [np.arange(length) % 2, np.zeros(length)], [0.0, -np.inf])

    @pytest.mark.parametrize("sparse", [False, True])
    def test_blocks_and_sparse_products(self, sparse):
        juice, pairs = self.juice, [[0, 3], [2, 1], [1, 1], [3, 0]] if sparse else [[1, 0], [0, 1]]
        with juice.set_block_size(2):
            a = juice.inputs(0, 2, dist=juice.distributions.Bernoulli())
            b = juice.inputs(1, 2, dist=juice.distributions.Gaussian(0.0, 1.0))
            product = juice.multiply(a, b, edge_ids=self.torch.tensor(pairs), sparse_edges=sparse)
        model = juice.summate(product, num_node_blocks=1, block_size=1)
        with pytest.raises(SpnoptError, match="no parameters yet"):
            spnopt.from_model(model)
        model.init_parameters(perturbation=2.0)
        left, right = np.array(pairs if sparse else [[2, 0], [3, 1], [0, 2], [1, 3]]).T
        normal = self.torch.distributions.Normal(*b.get_params().reshape(4, 2).T)
        terms = a.get_params().ravel()[left] * normal.log_prob(self.torch.tensor(0.3)).exp()[right]
        assert_likelihoods(model, [[1, 0.3]], (model.get_params(as_matrix=True) @ terms).log())


@libraries
def test_pgmpy():
    from pgmpy import models
    from pgmpy.factors.discrete import TabularCPD

    model = models.DiscreteBayesianNetwork()
    model.add_node("rain")
    model.add_cpds(TabularCPD("rain", 2, [[0.25], [0.75]]))
    assert spnopt.from_model(model).marginals() == {"rain": pytest.approx({0: 0.25, 1: 0.75})}

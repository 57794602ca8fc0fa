"""The choice of a lowering, and the passes that each one runs."""

import math

import pytest

from spnopt._support.deadline import Deadline, DeadlineExceeded
from spnopt.errors import BudgetError
from spnopt.passes.binarise import binarise_circuit
from spnopt.passes.eliminate import ContextProgram
from spnopt.passes.flow.program import FlowProgram
from spnopt.passes.log_space import LogProgram
from spnopt.passes.options import FORMULATIONS, CompileOptions
from spnopt.passes.paper import PaperProgram
from spnopt.passes.pipeline import Pipeline
from tests import oracle

SMALL_BUDGET = 2  # below the size of Figure 1's program in either formulation
PROGRAM_TYPES = {"default": ContextProgram, "paper": PaperProgram}


@pytest.mark.parametrize(
    ("formulation", "lowering", "program_type", "passes"),
    [
        ("default", "auto", FlowProgram, ["flow"]),
        ("default", "flow", FlowProgram, ["flow"]),
        ("default", "log-space", LogProgram, ["log-space"]),
        ("default", "mccormick", ContextProgram, ["order", "eliminate"]),
        ("paper", "auto", PaperProgram, ["order", "eliminate"]),
    ],
)
def test_runs_only_the_passes_of_the_lowering(figure1, formulation, lowering, program_type, passes):
    pipeline = Pipeline(figure1, CompileOptions(formulation, lowering=lowering))
    program = pipeline.lower()
    assert type(program) is program_type and pipeline.lower() is program
    assert list(pipeline.seconds) == ["diagrams", *passes]


@pytest.mark.parametrize(
    ("formulation", "lowering"),
    [("default", "mccormick"), ("paper", "mccormick"), ("paper", "auto")],
)
def test_bilinear_lowering_raises_over_budget(figure1, formulation, lowering):
    pipeline = Pipeline(figure1, CompileOptions(formulation, None, lowering, SMALL_BUDGET))
    with pytest.raises(BudgetError, match=f"budget of {SMALL_BUDGET}"):
        pipeline.lower()


@pytest.mark.parametrize("formulation", FORMULATIONS)
def test_proof_is_bilinear_only_in_range(figure1, formulation):
    pipeline, log_floor = Pipeline(figure1, CompileOptions(formulation)), math.log(0.3)
    assert pipeline.lower_for_proof(False, log_floor).log_floor == log_floor
    assert list(pipeline.seconds) == ["diagrams"]
    assert type(pipeline.lower_for_proof(True, log_floor)) is PROGRAM_TYPES[formulation]


def test_proof_falls_back_to_log_space_over_budget_except_in_the_paper_form(figure1):
    pipeline = Pipeline(figure1, CompileOptions(budget=SMALL_BUDGET))
    assert isinstance(pipeline.lower_for_proof(True, -math.inf), LogProgram)
    with pytest.raises(BudgetError):
        Pipeline(figure1, CompileOptions("paper", budget=SMALL_BUDGET)).lower_for_proof(True, 0)


def test_expired_deadline_does_not_fall_back(figure1):
    with pytest.raises(DeadlineExceeded):
        Pipeline(figure1, CompileOptions(), Deadline(0.0)).lower_for_proof(True, -math.inf)


def test_paper_form_takes_its_scale_from_the_binarised_source():
    """The conditioned circuit's scale differs by rounding, which exported files would show."""
    evidence = {"x1": 0}
    for seed in range(12):
        source = oracle.generate_circuit(seed, 4, include_edge_cases=False)
        circuit = source.condition(evidence, ["x0", "x3"])
        pipeline = Pipeline(circuit, CompileOptions("paper"), source=source, evidence=evidence)
        expected = binarise_circuit(source, circuit.variables, evidence).log_scale
        assert pipeline.lower().log_scale == expected

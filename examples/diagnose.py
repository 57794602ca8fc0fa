"""Rank the most probable sets of faults whose repair cost is within a budget."""

import math
from pathlib import Path

import spnopt

PRICES = {"alternator": 420, "battery": 140, "starter": 310, "fuel_pump": 380, "plugs": 60}
CALL_OUT_FEE = 90  # charged once, if any part has to be ordered
SYMPTOMS = {"lights": "dim", "cranking": "silent", "warning_lamp": "on", "stalls": "yes"}

circuit = spnopt.load(Path(__file__).with_name("breakdowns.bif"))
log_symptoms = circuit.log_probability(SYMPTOMS)

for budget in (1500, 600):
    # Age, season and towing are neither queried nor observed, so they are summed out.
    problem = spnopt.Problem(circuit, query=list(PRICES), evidence=SYMPTOMS)
    ordered, cost = problem.bool_var("ordered"), problem.int_var("cost", 0, budget)
    problem.add(ordered.iff(spnopt.any_of(["alternator", "starter", "fuel_pump"])))
    problem.add(cost == spnopt.total(PRICES.keys(), PRICES.values()) + CALL_OUT_FEE * ordered)

    print(f"With a budget of {budget}:")
    for result in problem.top(3):
        faults = ", ".join(part for part, faulty in result.assignment.items() if faulty)
        probability = math.exp(result.log_probability - log_symptoms)
        print(f"  {probability:5.1%}  cost {result.helpers['cost']:4}  {faults}")

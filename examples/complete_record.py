"""Impute a record's missing fields with their most probable values, subject to constraints."""

import math
from pathlib import Path

import spnopt

EXAMPLES_DIRECTORY = Path(__file__).parent
circuit = spnopt.load(EXAMPLES_DIRECTORY / "breakdowns.bif")
rules = spnopt.read_constraints(EXAMPLES_DIRECTORY / "breakdowns.rules")


def complete_record(record, rules):
    problem = spnopt.Problem(circuit, evidence=record)
    problem.add(rules)
    result = problem.solve()
    if result.assignment is None:
        print("  infeasible; the conflicting rules are")
        for rule in problem.conflicts():
            print(f"    line {rule.line}: {rule.text}")
        return
    probability = math.exp(result.log_probability - circuit.log_probability(record))
    filled = ", ".join(f"{name}={value}" for name, value in result.assignment.items())
    print(f"  {filled} ({probability:.0%} given the record)")


observations = {"age": "old", "season": "winter", "lights": "bright", "cranking": "normal"}
record = observations | {"stalls": "no", "towed": "yes"}
print("Without the rules:")
complete_record(record, [])
print("With the rules:")
complete_record(record, rules)
print("A record that contradicts them:")
complete_record({"cranking": "silent", "battery": 0, "towed": "no"}, rules)

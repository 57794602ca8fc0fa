"""Build the paper's Figure 1, query it, and solve it with and without a constraint."""

import math

import spnopt

builder = spnopt.CircuitBuilder({"A": 2, "B": 2})
a_even, a_high = builder.categorical("A", [0.6, 0.4]), builder.categorical("A", [0.1, 0.9])
b_high, b_low = builder.categorical("B", [0.3, 0.7]), builder.categorical("B", [0.8, 0.2])
left = builder.product([a_even, b_high])
right = builder.product([builder.sum([a_even, a_high], [0.625, 0.375]), b_low])
circuit = builder.build(builder.sum([left, right], [0.2, 0.8]))


def print_solution(title, problem):
    result = problem.solve()
    probability = math.exp(result.log_probability)
    print(f"{title}: {result.assignment} at {probability:.3f}, {result.status}")


print(f"P(A = 1) = {math.exp(circuit.log_probability({'A': 1})):.3f}")
print_solution("MAP", spnopt.Problem(circuit))
print_solution("B summed out", spnopt.Problem(circuit, query=["A"]))
print_solution("B = 1 observed", spnopt.Problem(circuit, evidence={"B": 1}))

constrained = spnopt.Problem(circuit)
constrained.add("A = B")
print_solution("A = B required", constrained)

"""Bellman backups of a factored MDP with imprecise probabilities, using `padd` alone.

Machines are connected in a ring. Each day one may be rebooted, and every running machine earns 1.
The probability that a machine stays up is known only as an interval, so it is a parameter. An
action's expected value then has polynomial leaves, and is minimised over the intervals.
"""

import itertools

import padd

MACHINES = ["web", "mail", "files", "backup"]
DISCOUNT = 0.9
RECOVERY_PROBABILITY = 0.05  # of a machine that is down and not rebooted
# A machine is exposed when its neighbour is down.
UP_PROBABILITY_BOUNDS = {"healthy": (0.85, 0.95), "exposed": (0.4, 0.7)}

manager = padd.Manager()
manager.declare("reboot", values=MACHINES)
for machine in MACHINES:
    manager.declare(machine, machine + "'")


def build_up_probability(machine):
    """Return the probability that `machine` is up tomorrow, given today's state and action."""
    neighbour = manager.var(MACHINES[MACHINES.index(machine) - 1])
    healthy, exposed = (padd.parameter(f"{machine}.{case}") for case in UP_PROBABILITY_BOUNDS)
    without_reboot = manager.ite(
        manager.var(machine), manager.ite(neighbour, healthy, exposed), RECOVERY_PROBABILITY
    )
    return manager.ite(manager.var("reboot") == machine, 1, without_reboot)


def compute_expectation(value):
    """Return tomorrow's expected `value`: for each state and action today, a polynomial."""
    expected = manager.let({machine: machine + "'" for machine in MACHINES}, value)
    for machine in MACHINES:
        up = build_up_probability(machine)
        expected = (expected * manager.branch(machine + "'", [1 - up, up])).sum_out(machine + "'")
    return expected


def minimise_over_intervals(leaf):
    """Return the minimum of `leaf`. A multilinear polynomial attains it at a corner of its box."""
    if not isinstance(leaf, padd.Polynomial):
        return leaf
    names = [parameter.name for parameter in leaf.parameters]
    corners = itertools.product(*(UP_PROBABILITY_BOUNDS[name.split(".")[1]] for name in names))
    return min(leaf.substitute(dict(zip(names, corner, strict=True))) for corner in corners)


def compute_backup(value):
    """Return the worst-case value of each state and action, given tomorrow's `value`."""
    reward = sum(map(manager.var, MACHINES))
    return reward + DISCOUNT * compute_expectation(value).map_leaves(minimise_over_intervals)


if __name__ == "__main__":
    all_up = dict.fromkeys(MACHINES, 1)
    value = sum(map(manager.var, MACHINES))
    print("Expected earnings tomorrow, with all up and web rebooted:")
    print("  ", compute_expectation(value).evaluate({**all_up, "reboot": "web"}))
    for days in range(2, 6):
        action_values = compute_backup(value)
        value = action_values.max_out("reboot")
        print(f"Guaranteed over {days} days, with all up: {value.evaluate(all_up):.3f}")
    state = {**all_up, "mail": 0, "files": 0}
    policy = action_values.argmax_out("reboot")["reboot"]
    print(f"With mail and files down, reboot {policy.evaluate(state)}.")

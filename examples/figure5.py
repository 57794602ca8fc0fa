"""Figure 5 of the paper: complete the top of handwritten digits from their middle rows.

    python examples/figure5.py [NETWORK DATA] [-o figure5.png]

DATA has a row for each 8 by 8 image, with ink from 0 to 16 in columns x0 to x63. With no arguments,
a small network is learned from scikit-learn's digits. Needs matplotlib.
"""

import argparse

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import spnopt
from spnopt.bench.reference import UNFOLDED_MAX_PRODUCT, run_solver
from spnopt.tables import open_table
from spnopt.tables.cells import parse_number

PIXELS = [f"x{k}" for k in range(64)]
TOP, MIDDLE = PIXELS[:24], PIXELS[24:48]  # the two bottom rows are summed out
HEURISTICS = ["max-product", "local-search", "argmax-product", "belief-propagation"]
MAX_DRAWN_IMAGES = 6  # the mean errors cover all images
INK_FRACTION = 0.7  # the budget, as a fraction of the unconstrained optimum's ink


def learn_small_network():
    from sklearn.datasets import load_digits

    images = load_digits().data.astype(int)
    return spnopt.learn(images[:1500], holdout=0), images[1500:]


def read_images(path, circuit):
    with open_table(path, circuit.variables) as table:
        table.require_columns(PIXELS)
        columns = [table.columns[name] for name in PIXELS]
        return np.array([[parse_number(row.cells[c]) for c in columns] for row in table], float)


def complete_image(circuit, image, time_limit):
    """Return each method's result for the top of one image."""
    ink = dict(zip(PIXELS, image.tolist(), strict=True))
    # A pixel whose grey level is not in its variable's domain is summed out.
    evidence = {x: ink[x] for x in MIDDLE if ink[x] in circuit.variables[x].values}
    problem = spnopt.Problem(circuit, TOP, evidence)
    # run_solver is Problem.solve, plus the unfolded max-product that the paper compares with.
    methods = [UNFOLDED_MAX_PRODUCT, *HEURISTICS]
    results = {method: run_solver(problem, method) for method in methods}
    results["max-search"] = run_solver(problem, "max-search", time_limit)
    results["exact"] = run_solver(problem, "auto")
    budget = int(INK_FRACTION * sum(results["exact"].assignment.values()))
    problem.add(f"{' + '.join(TOP)} <= {budget}")
    results[f"exact, {INK_FRACTION:.0%} of the ink"] = run_solver(problem, "auto")
    return results


def get_top_pixels(result):
    return np.array([result.assignment[x] for x in TOP])


def compute_rms_error(result, image):
    return np.sqrt(np.mean((get_top_pixels(result) - image[:24]) ** 2))


def draw_completions(images, completions, path):
    """Draw each top in red and the evidence in grey; the summed-out pixels stay blank."""
    titles = ["truth", *completions[0]]
    figure = Figure(figsize=(1.45 * len(titles), 0.3 + 1.65 * len(images)), layout="constrained")
    grid = figure.subplots(
        len(images), len(titles), squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title, fontsize=8)
    for row, image, results in zip(grid, images, completions, strict=True):
        row[0].imshow(image.reshape(8, 8), cmap="Greys", vmin=0, vmax=16)
        for axes, result in zip(row[1:], results.values(), strict=True):
            colours = np.ones((64, 4))
            colours[:24] = colormaps["Reds"](get_top_pixels(result) / 16)
            colours[24:48] = colormaps["Greys"](0.08 + 0.92 * image[24:48] / 16)
            axes.imshow(colours.reshape(8, 8, 4))
            value = f"ln P {result.log_probability:.2f}" + ", proven" * (result.status == "optimal")
            axes.set_xlabel(f"error {compute_rms_error(result, image):.2f}\n{value}", fontsize=8)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("network", nargs="?")
    parser.add_argument("data", nargs="?")
    parser.add_argument("-o", "--output", default="figure5.png")
    parser.add_argument("--digits", type=int, default=2, help="number of images to complete")
    parser.add_argument("--time-limit", type=float, default=0.2, help="seconds for max-search")
    args = parser.parse_args()
    if (args.network is None) != (args.data is None) or args.digits < 1:
        parser.error("expected both NETWORK and DATA or neither, and --digits of at least 1")
    if args.network is None:
        circuit, images = learn_small_network()
    else:
        circuit = spnopt.load(args.network)
        images = read_images(args.data, circuit)
    images = images[: args.digits]
    completions = [complete_image(circuit, image, args.time_limit) for image in images]
    draw_completions(images[:MAX_DRAWN_IMAGES], completions[:MAX_DRAWN_IMAGES], args.output)
    print(f"Means over {len(images)} digits:  root-mean-square error, and ln P")
    for method in completions[0]:
        results = [completion[method] for completion in completions]
        mean_error = np.mean(list(map(compute_rms_error, results, images, strict=True)))
        mean_value = np.mean([result.log_probability for result in results])
        print(f"  {method:24}{mean_error:5.2f}{mean_value:9.2f}")
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()

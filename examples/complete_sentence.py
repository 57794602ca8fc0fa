"""Complete a sentence so that it contains a required word, with a hidden Markov model.

The hidden states are summed out, so each answer is the most probable sentence. Viterbi decoding
would find only the most probable path.
"""

import numpy as np

import spnopt

SENTENCES = """
the cat sleeps on the warm roof
the dog sleeps under the old table
the cat hides under the old car
a bird sings on the high roof
a bird sits in the old tree
the dog waits near the red door
a child waits in the red car
the child sits near the warm stove
a mouse hides behind the warm stove
the fox hides behind a high wall
"""
STATE_COUNT, ITERATION_COUNT, PSEUDOCOUNT = 12, 40, 0.001

sentences = [line.split() for line in SENTENCES.strip().splitlines()]
vocabulary = sorted({word for sentence in sentences for word in sentence})
tokens = np.array([[vocabulary.index(word) for word in sentence] for sentence in sentences])
names = [f"w{t}" for t in range(tokens.shape[1])]


def normalise_rows(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


def fit_model(rng):
    """Run Baum-Welch. Return the initial, transition and emission probabilities."""
    shapes = [STATE_COUNT, (STATE_COUNT, STATE_COUNT), (STATE_COUNT, len(vocabulary))]
    initial, transition, emission = (normalise_rows(rng.random(shape)) for shape in shapes)
    for _ in range(ITERATION_COUNT):
        likelihood = emission.T[tokens.T]  # by position, sentence and state
        forward, backward = initial * likelihood, np.ones_like(likelihood)
        for t in range(1, len(names)):
            forward[t] = forward[t - 1] @ transition * likelihood[t]
            backward[-t - 1] = (backward[-t] * likelihood[-t]) @ transition.T
        forward /= forward[-1].sum(axis=1, keepdims=True)
        posterior, one_hot = forward * backward, np.eye(len(vocabulary))[tokens.T]
        pairs = np.einsum("tsi,tsj->ij", forward[:-1], (backward * likelihood)[1:]) * transition
        counts = posterior[0].sum(axis=0), pairs, np.einsum("tsi,tsw->iw", posterior, one_hot)
        initial, transition, emission = (normalise_rows(x + PSEUDOCOUNT) for x in counts)
    return initial, transition, emission


def build_circuit(initial, transition, emission):
    builder, suffixes = spnopt.CircuitBuilder(dict.fromkeys(names, vocabulary)), []
    for name in reversed(names):  # `suffixes[i]` is the rest of the sentence, from state i
        leaves = [builder.categorical(name, weights) for weights in emission]
        tails = [[builder.sum(suffixes, weights)] if suffixes else [] for weights in transition]
        suffixes = [builder.product([x, *tail]) for x, tail in zip(leaves, tails, strict=True)]
    return builder.build(builder.sum(suffixes, initial))


def require_word(word):
    loops = [(state, x, state) for state in ("before", "after") for x in vocabulary]
    return spnopt.automaton(names, "before", ["after"], [*loops, ("before", word, "after")])


circuit = build_circuit(*fit_model(np.random.default_rng(0)))
prefix = {"w0": "the", "w1": "dog"}
problem = spnopt.Problem(circuit, evidence=prefix)
for word in ("stove", "tree", "sings"):
    problem.add(require_word(word), name="word")
    result = problem.solve()
    problem.remove("word")
    sentence = [*prefix.values(), *result.assignment.values()]
    assert result.status == "optimal" and word in sentence
    print(f"{' '.join(sentence)}  (posterior {np.exp(result.log_posterior):.2g})")

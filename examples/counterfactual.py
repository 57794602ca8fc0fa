"""Find the smallest plausible change to a wine that makes a classifier choose another cultivar.

It needs scikit-learn, whose wine data set is from the UCI Machine Learning Repository.
"""

import pandas as pd
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

import spnopt

LEVELS = ["low", "medium", "high"]

features, cultivars = load_wine(return_X_y=True, as_frame=True)
table = features.apply(lambda column: pd.qcut(column, len(LEVELS), labels=LEVELS)).astype(str)
encoder = OneHotEncoder().fit(table)
classifier = LogisticRegression().fit(encoder.transform(table), cultivars)
circuit = spnopt.learn(table)

indicators = [
    spnopt.indicator(name, level)
    for name, levels in zip(table.columns, encoder.categories_, strict=True)
    for level in levels
]
scores = [
    spnopt.total(indicators, weights) + bias
    for weights, bias in zip(classifier.coef_, classifier.intercept_, strict=True)
]

wine, target = table.iloc[0].to_dict(), 1
problem = spnopt.Problem(circuit)
problem.add([scores[target] > score for k, score in enumerate(scores) if k != target])
problem.minimize(spnopt.distance(wine) - 0.001 * problem.log_probability)  # ties by probability

log_probabilities = pd.Series(circuit.log_probabilities(table))
for share in (0, 0.5, 0.8):
    problem.add(problem.log_probability >= log_probabilities.quantile(share), name="plausible")
    result = problem.solve()
    problem.remove("plausible")
    changes = {name: level for name, level in result.assignment.items() if level != wine[name]}
    (prediction,) = classifier.predict(encoder.transform(pd.DataFrame([result.assignment])))
    assert (result.status, prediction) == ("optimal", target)
    print(f"As probable as {share:.0%} of the wines or more: change {len(changes)}, {changes}")

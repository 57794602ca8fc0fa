"""The flow lowering: one unit of flow down the diagrams, with no binaries but the indicators.

At a fixed assignment, the log-value is the maximum over flows of the flow-weighted log-weights and
log-leaves, plus each latent's entropy. Entropy is concave, so linear pieces bound it from below.
"""

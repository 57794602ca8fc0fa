"""Tasks with an objective, limits on the log-probability, or constraints that the search lacks."""

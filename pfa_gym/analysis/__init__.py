"""Arrays in, arrays out: moments, solvers, expansions and the estimators built on them."""

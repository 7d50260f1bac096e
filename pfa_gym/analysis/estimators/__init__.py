"""PFA, SFA and their variants as scikit-learn estimators."""

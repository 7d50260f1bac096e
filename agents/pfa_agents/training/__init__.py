"""Tasks, their representations, and single training runs."""

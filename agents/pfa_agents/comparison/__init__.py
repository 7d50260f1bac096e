"""The engine under every comparison: scheduling, storing, summarising and reporting runs."""

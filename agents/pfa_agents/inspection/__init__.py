"""What a feature model found, and whether to trust it: as text, plots and one HTML page."""

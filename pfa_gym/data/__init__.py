"""Spaces, recorded episodes, their table of transitions, and files."""

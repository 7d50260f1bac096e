"""Logs with a row for each step. pandas is imported only once one is read."""

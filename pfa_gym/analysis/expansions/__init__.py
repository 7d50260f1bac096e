"""Nonlinear expansions of a signal, and their fit."""

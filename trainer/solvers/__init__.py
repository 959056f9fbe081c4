"""Optimization problems, in the papers' notation. Samples are columns here."""

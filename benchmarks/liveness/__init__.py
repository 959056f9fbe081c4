"""Liveness on real people, real prints and simulated fakes: the fitting of its weights, and the door's figures."""

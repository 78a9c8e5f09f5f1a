"""Cosmology, masses and effective spins, as pure functions."""

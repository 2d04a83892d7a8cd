"""Fit the networks of `select`, on simulated users who select objects in Berkeley's photos."""

"""Decide what goes live: the gate, canaries and rollbacks."""

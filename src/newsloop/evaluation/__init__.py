"""Ranking metrics, off-policy estimators and causal effects."""

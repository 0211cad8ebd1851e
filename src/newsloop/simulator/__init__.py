"""Readers and articles with known truth. Policies see only what a real site would log."""

"""Prefect flows, and the server and triggers that run them."""

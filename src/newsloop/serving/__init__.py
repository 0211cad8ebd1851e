"""The live service and its HTTP API."""

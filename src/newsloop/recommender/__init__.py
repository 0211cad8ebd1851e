"""One recommender for the server, the evaluation and the Python API."""

"""What the server is told and what it decides. The log is the truth; all else is a cache of it."""

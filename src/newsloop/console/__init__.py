"""The operations console: server-rendered pages, mounted on the API."""

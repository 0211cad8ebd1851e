"""The tables' schema, their readers and validation, and the event log."""

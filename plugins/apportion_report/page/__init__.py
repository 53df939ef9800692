"""The HTML page, for one result or for many."""

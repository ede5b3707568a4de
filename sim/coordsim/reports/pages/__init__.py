"""The HTML report of each kind of result."""

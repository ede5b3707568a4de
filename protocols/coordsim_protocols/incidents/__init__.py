"""Real coordination failures, each in a broken and a fixed form."""

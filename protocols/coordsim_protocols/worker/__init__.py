"""Worker policies: the loop of an agent."""

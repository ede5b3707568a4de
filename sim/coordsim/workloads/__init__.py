"""Task graphs, and what their tasks do to a repository."""

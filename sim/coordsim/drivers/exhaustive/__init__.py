"""The exhaustive driver: a breadth-first search over memoised steps, with frontiers in numpy."""

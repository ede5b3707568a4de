"""The fuzz driver: batches of random and priority schedules on one model, and the shrinking of those that fail."""

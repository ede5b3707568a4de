"""Many timed runs: on all cores or a cluster, saved as they end."""

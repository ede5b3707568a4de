"""The receipt log: its records, the ledger that they imply, and the service that agents write to."""

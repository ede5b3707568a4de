"""Real coordination failures, each in a broken and a fixed form.

Each is a model of a public bug report, not a claim about that product today. Lengths of time that a report does not
state are assumed, and fault rates are set high so that a few timed runs show the failure.
"""

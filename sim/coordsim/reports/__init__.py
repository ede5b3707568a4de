"""Tables, figures, timelines and pages."""

"""Pictures on matplotlib axes. matplotlib is imported when the first one is drawn."""

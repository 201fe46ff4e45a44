"""From a table as it comes to a chosen model."""

"""The content-addressed feature store."""

"""Model bundles, prediction and explanations."""

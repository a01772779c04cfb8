"""An experiment's folds and seeds, and the models and bundles made from them."""

"""Cross-validation folds, planned on counts so that rows can be dealt a block at a time."""

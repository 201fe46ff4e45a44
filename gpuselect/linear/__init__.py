"""Linear models, solved for all folds and penalties from one pass over the data."""

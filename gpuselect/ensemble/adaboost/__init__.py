"""AdaBoost: SAMME for classes and R2 for targets."""

"""Boosting and bagging, on the tree engine or on any other learner."""

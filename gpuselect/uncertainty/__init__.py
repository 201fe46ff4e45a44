"""Bootstrap estimates: of a metric's error on fixed predictions, and of a learner's score."""

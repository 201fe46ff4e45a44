"""Growth in separate steps over stored histograms, for boosting's many small trees.

A forest's node sums a few features and forgets them. Here a node keeps a tally of every feature,
so that only the smaller child is summed and the best leaf can be split next. Bins, scores, cuts,
records and fitted trees are the forests' own.
"""

"""Labeling queues: a uniform sample, handed out an item at a time, that ends as labels and a run."""

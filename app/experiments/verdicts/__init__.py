"""A run against a baseline, under the house rule."""

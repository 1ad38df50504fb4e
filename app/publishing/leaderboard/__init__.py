"""The wordings and models that were run on a dataset, side by side."""

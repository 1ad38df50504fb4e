"""Files of labeled rows on their way into a dataset: previewed, checked and stored."""

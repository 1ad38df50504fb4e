"""Evidence: whether a revision's gates were right on labeled rows, and when those rows were decided or asked."""

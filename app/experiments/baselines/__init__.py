"""What plain code would answer, as rules or as uploaded predictions, and the verdict on whether Jev beats it."""

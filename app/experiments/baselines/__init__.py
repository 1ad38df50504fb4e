"""What plain code would answer: rules, or uploaded predictions."""

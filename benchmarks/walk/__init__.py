"""Walk every page, list route and command at a usual size and at ten times that size, and print the worst ratios."""

"""What the traffic looks like: the Production page, its decisions, and the report of a month."""

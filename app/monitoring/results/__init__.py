"""Every project's result in one table."""

"""Projects: one decision workflow each."""

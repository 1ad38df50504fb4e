"""thresholds.json, as every SDK polls it."""

"""Reports: a run's accuracy, calibration, mix-ups and slices."""

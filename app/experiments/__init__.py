"""Finding the best wording or model: baselines, comparisons, the workbench and sealed rows."""

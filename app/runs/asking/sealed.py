from app.runs.asking.columns import open_outcomes as open_outcomes

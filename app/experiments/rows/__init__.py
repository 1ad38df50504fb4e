"""The routes that list a run's rows, each beside a baseline's answer. `app.runs.rows` selects and describes them."""

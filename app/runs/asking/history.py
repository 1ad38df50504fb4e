from app.runs.asking.lists import latest_of_each_line as latest_of_each_line

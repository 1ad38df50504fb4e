"""Background work. This is the only package that imports DBOS: our tables are the truth, and it decides who works."""

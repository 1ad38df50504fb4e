collect_ignore = ["main_job.py"]  # it imports a client that the test generates

"""What every area stands on.

It has the settings, the database and its tables, background jobs, and the kit for routes and pages.
"""

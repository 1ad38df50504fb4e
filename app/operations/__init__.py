"""Health, metrics, backups and the server's settings page."""

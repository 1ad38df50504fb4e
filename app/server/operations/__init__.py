"""Running a server: its settings page, its log and its backups."""

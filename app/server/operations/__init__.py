"""Running a server: its status page, probes, metrics, log and backups."""

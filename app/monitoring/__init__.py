"""Whether a promise is kept: decisions, audits, monitors, checks, evidence, health, alerts, and reports for people."""

"""The sample project: synthetic support tickets, answered by the demo model."""

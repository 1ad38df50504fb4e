"""Users, their passwords and one-time links, and signing in."""

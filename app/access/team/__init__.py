"""What admins do about users (inviting, roles, resets and disabling), and the log of who did what."""

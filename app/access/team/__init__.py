"""What admins do about users: inviting, roles, resets and disabling."""

"""Who may do what: accounts, single sign-on, tokens, the team, and the log of who did what."""

"""The list of projects and each project's overview, which show every earlier area."""

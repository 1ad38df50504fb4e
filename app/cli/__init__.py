"""The `jevboard` command."""

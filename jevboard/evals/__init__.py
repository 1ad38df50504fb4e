"""The arithmetic. Nothing here reads a file, calls out or draws."""

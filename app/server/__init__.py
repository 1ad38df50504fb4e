"""Putting it all together: the web app, its processes, the commands, probes and operations."""

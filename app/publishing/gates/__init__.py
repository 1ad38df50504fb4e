"""Goals, the gates that they pick from a run, and the explorer."""

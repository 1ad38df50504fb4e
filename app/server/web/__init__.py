"""The app factory and what wraps every request."""

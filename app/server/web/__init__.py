"""The app factory, what wraps every request, static files and the API reference."""

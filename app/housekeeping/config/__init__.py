"""Projects as a file: exporting what people have decided, and making the server match a file."""

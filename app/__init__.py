"""The Jevboard service. All of it is internal."""

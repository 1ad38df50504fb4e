"""Events, and delivering them."""

"""The engine, the tables and migrating them."""

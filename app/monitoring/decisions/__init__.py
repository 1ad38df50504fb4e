"""Taking in what production decided, and finding it again."""

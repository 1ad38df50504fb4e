"""What is asked, and of what: question sets, datasets, and the imports, merges and renames that change them."""

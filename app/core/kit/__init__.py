"""What every feature shares: access, errors, paging and rendering."""

"""What each download holds. The routes are with the records that they export."""

"""Which pictures each workflow shows, and the rows in them."""

"""Labels as data: their table, the images that its rows name, and the sides of a split."""

"""How many things of each class an image shows, and where. docs/counting.md has the recipe."""

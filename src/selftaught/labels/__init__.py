"""The user's tables of labels: reading them, matching rows to images, and editing them."""

"""What the tasks that classify share: cross-validation, semi-supervised learning, localising."""

"""The softmax classifier, and label spreading, which gives it more to learn from."""

"""What the tasks share in evaluating a model: metrics, intervals, baselines and plots."""

"""What a learner is, and those that come with gridzoo."""

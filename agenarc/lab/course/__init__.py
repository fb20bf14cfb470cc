"""What a learner sees around the labs: lessons, starters and progress."""

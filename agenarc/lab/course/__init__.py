"""What a learner sees around the labs: lesson pages and starters."""

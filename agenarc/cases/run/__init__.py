"""Running a case in a worker process."""

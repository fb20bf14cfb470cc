"""`agenarc serve`: a flow as a service, with a queue of events that outlives its process."""

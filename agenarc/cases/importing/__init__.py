"""`agenarc lab import`: from transcripts and traces to cases with scripted tapes."""

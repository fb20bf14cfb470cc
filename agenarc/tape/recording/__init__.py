"""Makes tapes from live traffic."""

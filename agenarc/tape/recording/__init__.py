"""Making tapes from live traffic."""

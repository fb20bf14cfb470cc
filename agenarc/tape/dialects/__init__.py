"""The model protocols that tapes understand. Any other request is plain HTTP."""

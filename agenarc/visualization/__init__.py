"""The web IDE's server. The page's source is in `frontend/`, and `building` makes the page."""

"""The parts of the `asgi` target: the app's host, its process, its client and its replies."""

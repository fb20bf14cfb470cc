"""The `stage` fixture, which runs a lab's subject in real processes."""

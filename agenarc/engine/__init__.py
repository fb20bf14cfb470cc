"""The scheduler, its state and its checkpoints. It is handed its operators and knows none."""

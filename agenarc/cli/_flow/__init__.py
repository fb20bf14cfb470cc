"""What the commands for flows share."""

"""`--audit`: whether a case would notice a worse model."""

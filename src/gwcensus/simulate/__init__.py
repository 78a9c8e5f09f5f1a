"""Mock catalogues with known truth."""

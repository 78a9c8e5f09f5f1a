"""Figures, the HTML page and terminal output."""

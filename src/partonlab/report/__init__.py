"""Markdown and HTML pages."""

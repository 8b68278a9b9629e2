"""One run record -> terminal, Markdown, JSON."""

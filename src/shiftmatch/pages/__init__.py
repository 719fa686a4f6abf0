"""The templates and charts of all HTML pages. A page has no scripts and no outside resources."""

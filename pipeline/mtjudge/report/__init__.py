"""The report: one HTML file, or the same pages served over the whole database."""

"""Ratings, comparisons and audits: what is asked of stored results, beyond the views."""

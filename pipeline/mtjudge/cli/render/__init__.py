"""Rows laid out for people."""

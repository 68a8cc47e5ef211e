"""Changes to what is stored that make no call: names, hiding, prices and merging."""

"""Work on what is stored that makes no call: names, hiding, prices, merging and verifying."""

"""How good a judge is: against another judge, against votes, and by its biases."""

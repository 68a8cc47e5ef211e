"""What the probes ask, and how their replies are read and compared."""

"""When a call may go: stated and learned limits, and the health of its endpoint."""

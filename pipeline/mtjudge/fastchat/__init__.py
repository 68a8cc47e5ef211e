"""FastChat's scripts, on our engine. Their files are the interface, and the database the memory."""

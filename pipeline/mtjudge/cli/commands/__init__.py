"""The commands: flags in, one API call, and an exit status out."""

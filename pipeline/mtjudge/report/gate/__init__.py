"""What a gate found, as text, as a pull request's comment and as JUnit XML."""

"""Adding requirements to the user's inputs, and taking them out. All else in a file stays as it is."""

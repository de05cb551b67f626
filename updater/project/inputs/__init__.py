"""Reading and editing the files that list requirements."""

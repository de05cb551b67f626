"""What each command does. A command that writes returns its files, and `cli` commits them together."""

"""What the user wrote: the configuration, the input files, and the policy that follows from both."""

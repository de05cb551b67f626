"""Source builds: locking the build tools, and running a backend for its metadata or a wheel."""

"""Reading the compiled files of a wheel, for any platform and on any host."""

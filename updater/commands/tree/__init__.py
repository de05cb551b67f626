"""`updater tree`: the graphs of a set's targets as one graph, and that as the rows of a tree."""

"""Finding out whether a problem has a solution and, if it has none, why. `walks.search` is the entry point.

An engine says only that there is no solution, and each answer costs a process. A refusal asks dozens of such
questions, and must say what is in the way. So this search repeats the greedy walk, and learns from each dead end a
set of dependencies that no solution can have. It gives up on a hard problem, and the versions that it finds are never
locked: both are left to the engine.
"""

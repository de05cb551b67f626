"""Everything that chooses versions. `resolve.resolve` is the entry point.

The threading rule: threads share only values that never change (`TargetRequest`, `ResolutionProblem`) and pure
caches, whose entries do not depend on who asks or when (`IndexClient`, `TargetIndex`, `Candidates`). What a search
learns on its way goes into a new `ResolutionProblem`, so no search can affect another. A `Graph` belongs to the
thread that builds it, and is not changed once it has been returned.
"""

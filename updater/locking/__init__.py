"""The `lock` command: which locks to resolve, in what order, and what becomes of their solutions."""

"""The offline proof that a lock fits its inputs. No I/O."""

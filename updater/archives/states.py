"""What a URL answered when it was last tried. These words are written into locks and JSON."""

GOOD = "good"
MISSING = "missing"
MISMATCHED = "mismatched"
UNREACHABLE = "unreachable"
UNTRIED = "untried"

"""Layered locks: the order in which to lock sets, when the lock of one is an input or a constraint of another."""

from __future__ import annotations

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from updater.model.errors import UsageError
from updater.project.policy import Policy


def layer_sets(policies: Mapping[str, Policy]) -> list[list[str]]:
    """Group the sets so that each builds only on the locks of earlier groups. Raises UsageError for a cycle.

    A set goes as late as it can, so that all those that nothing builds on are resolved, and aligned, together.
    """
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for name, policy in policies.items():
        sorter.add(name)
        for base in policy.inputs.base_locks:
            sorter.add(base.set_name, name)
    try:
        sorter.prepare()
    except CycleError as error:
        raise _cycle_error(error.args[1], policies) from None

    last_first = []
    while sorter.is_active():
        ready = sorter.get_ready()
        last_first.append([name for name in policies if name in ready])
        sorter.done(*ready)
    return last_first[::-1]


def _cycle_error(cycle: list[str], policies: Mapping[str, Policy]) -> UsageError:
    """Each set of `cycle` builds on the next, and the last is the first again."""
    steps = []
    for name, next_name in pairwise(cycle):
        base = next(base for base in policies[name].inputs.base_locks if base.set_name == next_name)
        steps.append(f"{name} reads {base.path}, the lock of {next_name} ({base.named_in}:{base.line})")
    message = "\n".join([f"the locks form a cycle: {' -> '.join(cycle)}", *steps])
    fix = "remove one of these; a set inherits input and constraints unless it has its own"
    return UsageError(message, path=base.named_in, line=base.line, fix=fix)


def refuse_overwriting_inputs(policy: Policy) -> None:
    """Refuse a base lock that is really a hand-written input, which an `output` names by mistake."""
    for base in policy.inputs.base_locks:
        lock = policy.base_locks.get(base.path)
        if lock and not lock.header and any(line.text[:1].isalnum() for line in lock.unexpected_lines):
            message = f"the lock of the set {base.set_name} would overwrite {base.path}, which has more than pins"
            raise UsageError(message, path=base.named_in, line=base.line, fix="change that set's output")

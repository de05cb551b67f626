"""The order of a pin's hashes: by the names of their files, unless that would move lines that a lock has."""

from __future__ import annotations

from dataclasses import replace

from updater.model.lock import Lock, Pin


def with_order_of_hashes(pin: Pin, old_lock: Lock) -> Pin:
    """Return a pin with its files in the order that their hashes have in the lock that it replaces.

    pip-compile and uv sort by hash. An edited pin of our own says nothing, so `lock` puts it back as it was.
    """
    if len(pin.files) < 2:
        return pin
    old_pins = [old for old in old_lock.pins_named(pin.name) if old.version == pin.version]
    old_pins = [old for old in old_pins if old.sealed or not old_lock.header]
    hashes = {file.sha256 for file in pin.files}
    # Of several pins under different markers, the one with most of these files has the lines to keep.
    orders = [[file.sha256 for file in old.files if file.sha256 in hashes] for old in old_pins]
    order: list[str] = max(orders, key=len, default=[])
    positions = {sha256: position for position, sha256 in enumerate(order)}
    kept = [positions[file.sha256] for file in pin.files if file.sha256 in positions]
    if kept == sorted(kept):
        return pin
    # New hashes come first, since every line but the last ends with a backslash.
    return replace(pin, files=tuple(sorted(pin.files, key=lambda file: positions.get(file.sha256, -1))))

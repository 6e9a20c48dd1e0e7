# shellcheck shell=bash
# This group has no targets.

drain_self() { :; }
drain_predecessor() { :; }
undo_drain() { :; }
join_targets() { :; }
await_approval() { :; }

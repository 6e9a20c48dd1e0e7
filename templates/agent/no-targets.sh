# shellcheck shell=bash
# This group has no targets.

each_target() { :; }
drain() { :; }

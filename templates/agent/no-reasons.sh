# shellcheck shell=bash
# No script of this group names BERTH_REASON.

give_reason() { :; }

# shellcheck shell=bash
# This group has no alarm.

report_metric() { :; }

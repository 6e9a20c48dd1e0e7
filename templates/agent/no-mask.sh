# shellcheck shell=bash
# This group has no secrets to mask.

mask() { cat; }
mask_output() { :; }
flush_mask() { :; }

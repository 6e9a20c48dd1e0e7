# shellcheck shell=bash
# This group has no files and no secrets.

gather_files() { :; }
place_files() { :; }
renew_secrets() { :; }

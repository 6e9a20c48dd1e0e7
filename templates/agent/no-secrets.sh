# shellcheck shell=bash
# This group has no secrets.

gather_secrets() { :; }
renew_secrets() { :; }

# shellcheck shell=bash

keep_failed() { :; }

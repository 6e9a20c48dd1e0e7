# shellcheck shell=bash

take_volumes() { :; }
detach_volumes() { :; }

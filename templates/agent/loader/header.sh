# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# User data holds this loader, less its comments and indentation, in place of attach-eni.sh and the scripts. It fetches
# those from SSM documents, checks their hash, and makes way for them. It is the same in every module of a release.
# Start reading at main, the last function.
#
# It follows the settings that attach-eni.sh describes, and two of its own:
#   BUNDLE_SHA256      of what it fetches
#   BUNDLE_DOCUMENTS   the names of the documents, in order

VERSION=${PROTOCOL[agent.version]}

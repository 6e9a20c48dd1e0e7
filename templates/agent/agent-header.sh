# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# attach-eni gives this instance the identity of one server: its network interfaces, addresses and volumes.
# It needs bash, curl, iproute2, util-linux and systemd, and Python for secrets. It installs nothing.
# Start reading at main, the last function.
#
# A server runs this file less its comments, after the settings that user-data.tf writes:
#   GROUP, SERVER, EGRESS_INTERFACE                  names
#   LAUNCH_TIMEOUT, HEALTH_TIMEOUT, DRAIN_SECONDS    seconds
#   MIN_HEALTHY_SECONDS   how long a new service must pass its health check before it counts as up
#   INTERFACES            rows of "name eni-id device-index public|private"
#   VOLUMES               rows of "name volume-id attachment filesystem directory owner options"; "-" is no directory
#   TARGETS               rows of "target-group-arn port eni-id"; "-" is a target by instance
#   PEERS                 "a=10.0.1.10 b=10.0.2.10"; autoscaling mode finds them itself
#   FILES, BASE64_FILES   the user's scripts, files and environment, by name
#   PLACES                rows of "name path owner mode", for files and secrets
#   SECRETS               rows of "name secretsmanager|ssm id"
#   SECRETS_PHASE         at which hundredth of a period this server reads them again
#   KEEP_SECONDS          how long a failed successor stays
#
# Sourcing it defines its functions and runs nothing.

# shellcheck shell=bash
# shellcheck disable=SC2153 # The settings are assigned outside this file.
# attach-eni gives this instance the identity of one server: its network interfaces, addresses and volumes.
# On the server, `attach-eni status` says how that stands. Start reading at main, the last function.
#
# It comes in two editions, each the same in every module of a release. The full one can call AWS, for which it needs
# Python. The offline one is the full one less the parts that do so, and is small enough for user data.
# Both need bash, curl, iproute2, util-linux and systemd, and install nothing.
#
# A server runs this file less its comments and indentation, after the settings that user-data.tf writes.
# A feature is off when its setting is empty.
#   MODE                  instance or autoscaling; a function named MODE::… is that mode's way to do something
#   GROUP, SERVER         names
#   DEPLOYMENT            the id that everything of this group is tagged with
#   INTERFACES            rows of "name eni-id device-index public|private"
#   EGRESS_INTERFACE      the name of the one that outbound traffic leaves by
#   VOLUMES               rows of "name volume-id attachment filesystem directory owner options"; "-" is no directory
#   TARGETS               rows of "target-group-arn port eni-id"; "-" is a target by instance
#   PEERS                 "a=10.0.1.10 b=10.0.2.10"; autoscaling mode finds them itself
#   FILES, BASE64_FILES   the user's scripts, files and environment, by name
#   PLACES                rows of "name path owner mode", for files and secrets
#   SECRETS               rows of "name secretsmanager|ssm id"
#   SECRETS_PHASE         at which hundredth of a period this server reads them again
#   LAUNCH_TIMEOUT, DRAIN_SECONDS
#   HEALTH_TIMEOUT, STOP_TIMEOUT   only in instance mode, and only until a tag says otherwise
#   MIN_HEALTHY_SECONDS   how long a new service must pass its health check before it counts as up
#   KEEP_SECONDS          how long a failed successor stays
#   STANDBY               running or stopped: the kind of spare that each server has
#   LIVE_FILES            true if some files change in place, and so are not in FILES and PLACES
#   ALARM, HARD_FENCE     true if the spec asks for that
#
# Sourcing it defines its functions and runs nothing.

VERSION=${PROTOCOL[agent.version]}

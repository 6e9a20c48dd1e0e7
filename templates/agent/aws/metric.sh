# shellcheck shell=bash
# The server's metric, which its alarm watches, and which is its sign of life where the console cannot be read.

# print_dimensions PREFIX SERVER: prints the fields of a call that name a server's metric.
print_dimensions() {
  local prefix=$1 server=$2

  printf "${prefix}Dimensions.member.%s\n" \
    "1.Name=${PROTOCOL[metric.group]}" "1.Value=$GROUP" \
    "2.Name=${PROTOCOL[metric.server]}" "2.Value=$server" \
    "3.Name=${PROTOCOL[metric.deployment]}" "3.Value=$DEPLOYMENT"
}

# send_metric 1|0: says whether the server is up. One that is lost is not sent again, as the next is only a minute away.
send_metric() {
  local value=$1 datum=MetricData.member.1.
  local dimensions

  mapfile -t dimensions < <(print_dimensions "$datum" "$SERVER")
  call_aws monitoring PutMetricData "Namespace=${PROTOCOL[metric.namespace]}" "${dimensions[@]}" \
    "${datum}MetricName=${PROTOCOL[metric.name]}" "${datum}Value=$value" "${datum}StorageResolution=1" || true
}

# Puts in REPLY the time at which a server last sent its metric, or nothing if that is too long ago to count.
read_metric_time() {
  local server=$1 seconds=${PROTOCOL[seconds.silence]}
  local dimensions start end

  mapfile -t dimensions < <(print_dimensions '' "$server")
  TZ=UTC printf -v start '%(%FT%TZ)T' $((EPOCHSECONDS - seconds))
  TZ=UTC printf -v end '%(%FT%TZ)T' $((EPOCHSECONDS + seconds))
  call_aws monitoring GetMetricStatistics "Namespace=${PROTOCOL[metric.namespace]}" "MetricName=${PROTOCOL[metric.name]}" \
    "${dimensions[@]}" "StartTime=$start" "EndTime=$end" Period=1 Statistics.member.1=Maximum || return 1
  ask_client text Datapoints/member/Timestamp || return 1
  REPLY=$(tr ' ' '\n' <<<"$REPLY" | sort | tail -n 1)
}

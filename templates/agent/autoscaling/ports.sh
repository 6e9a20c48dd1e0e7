# shellcheck shell=bash
# Without a health check, a successor has to listen where its predecessor did. Terraform lists the ports of the spec in a
# tag of the first ENI, and the instance in service notes in another on which of them it listens.

# is_listening PROTOCOL/PORT[-PORT]
is_listening() {
  local protocol=${1%/*} range=${1#*/}
  local port

  for port in $(print_listening); do
    if [[ ${port%/*} == "$protocol" ]] && ((${range%-*} <= ${port#*/} && ${port#*/} <= ${range#*-})); then
      return 0
    fi
  done
  return 1
}

# Prints those of the ports on which something listens.
print_open_ports() {
  local ports=$1
  local port open=()

  for port in $ports; do
    [[ $port != */* ]] || ! is_listening "$port" || open+=("$port")
  done
  echo "${open[*]}"
}

# The list only grows, so that a service which has died does not lower the bar for the next.
record_ports() {
  local eni=${OWN_ENIS[0]} port listening=

  if [[ ${FLEET[$eni.ports]-} != */* ]]; then
    return 0
  fi
  for port in ${FLEET[$eni.ports]}; do
    if [[ " ${FLEET[$eni.listening]} " == *" $port "* ]] || is_listening "$port"; then
      listening+=${listening:+ }$port
    fi
  done
  if [[ $listening != "${FLEET[$eni.listening]}" ]]; then
    call_aws ec2 CreateTags "ResourceId.1=$eni" "Tag.1.Key=${PROTOCOL[tag.listening]}" "Tag.1.Value=$listening" &&
      FLEET[$eni.listening]=$listening
  fi
}

check_ports() {
  local eni=${OWN_ENIS[0]} port

  for port in ${FLEET[$eni.listening]-}; do
    if [[ " ${FLEET[$eni.ports]} " == *" $port "* ]] && ! is_listening "$port"; then
      obstacle "port $port" 'nothing listens on it, and the last instance did' \
        'repair the service, take the port out of ingress and targets, or add a healthCheck'
      return 1
    fi
  done
}

await_ports() {
  local seconds=$1
  await "$seconds" check_ports
}

# shellcheck shell=bash
# Reading the deployment's instances, ENIs and volumes. Nothing here changes anything.

# The ids of this server's own parts, each of which is the second word of its row.
OWN_ENIS=("${INTERFACES[@]#* }") OWN_VOLUMES=("${VOLUMES[@]#* }")
OWN_ENIS=("${OWN_ENIS[@]%% *}") OWN_VOLUMES=("${OWN_VOLUMES[@]%% *}")

# describe_by_id ACTION PARAMETER ID...: asks for those of the resources that exist. EC2 refuses the whole call for
# one that does not, so the call is repeated without it.
describe_by_id() {
  local action=$1 parameter=$2
  shift 2
  local id fields=() existing=()

  for id; do
    fields+=("$parameter.$((${#fields[@]} + 1))=$id")
  done
  call_aws ec2 "$action" "${fields[@]}" && return 0
  for id; do
    if [[ $API_ERROR == *NotFound*"$id"* ]]; then
      FLEET+=([$id.server]='' [$id.holder]='')
    else
      existing+=("$id")
    fi
  done
  ((${#existing[@]} > 0 && ${#existing[@]} < $#)) && describe_by_id "$action" "$parameter" "${existing[@]}"
}

load_enis() {
  local list=$1
  local field records=()

  if changes_in_place; then
    for field in {1..${PROTOCOL[accepted.parts]}}; do
      records+=("accepted$field=@${PROTOCOL[accepted.prefix]}$field")
    done
    for field in files secrets reads; do
      records+=("$field=@${PROTOCOL[notice.prefix]}$field")
    done
  fi
  load "$list" networkInterfaceSet/item networkInterfaceId \
    holder=attachment/instanceId doomed=attachment/deleteOnTermination attachment=attachment/attachmentId \
    status=attachment/status mac=macAddress private_ip=privateIpAddress public_ip=association/publicIp \
    ipv4=privateIpAddressesSet/item/privateIpAddress ipv6=ipv6AddressesSet/item/ipv6Address \
    tag_values=tagSet/item/value "server=@${PROTOCOL[tag.server]}" "peer=@${PROTOCOL[tag.peer]}" \
    "retired=@${PROTOCOL[tag.retired]}" "has_launched=@${PROTOCOL[tag.launched]}" "wants_public_ip=@${PROTOCOL[tag.public]}" \
    "turn=@${PROTOCOL[tag.turn]}" "ports=@${PROTOCOL[tag.ports]}" "listening=@${PROTOCOL[tag.listening]}" "${records[@]}" \
    "timeouts=@${PROTOCOL[tag.timeouts]}" "unclean=@${PROTOCOL[tag.unclean]}" || return 1
  if [[ $MODE == autoscaling && ${FLEET[${OWN_ENIS[0]}.timeouts]-} != @(|$HEALTH_TIMEOUT $STOP_TIMEOUT) ]]; then
    take_timeouts "${FLEET[${OWN_ENIS[0]}.timeouts]}"
  fi
}

# A handover asks by id, which takes one page however large the account is.
read_own_enis() {
  describe_by_id DescribeNetworkInterfaces NetworkInterfaceId "${OWN_ENIS[@]}" && load_enis own_enis
}

# Reads the ENIs of every server. EC2 may cut its pages before it looks at tags, so the VPC narrows the search first.
read_enis() {
  local id vpc fields=()

  for id in ${FLEET[instances]}; do
    vpc=${FLEET[$id.vpc]}
    if [[ $vpc && "${fields[*]} " != *"=$vpc "* ]]; then
      fields+=("Filter.2.Value.$((${#fields[@]} + 1))=$vpc")
    fi
  done
  ((${#fields[@]} > 0)) && call_aws ec2 DescribeNetworkInterfaces MaxResults=1000 \
    "Filter.1.Name=tag:${PROTOCOL[tag.deployment]}" "Filter.1.Value.1=$DEPLOYMENT" Filter.2.Name=vpc-id "${fields[@]}" ||
    return 1
  FLEET[eni_pages]=$REPLY
  load_enis enis
}

read_own_volumes() {
  if ((${#VOLUMES[@]} == 0)); then
    return 0
  fi
  describe_by_id DescribeVolumes VolumeId "${OWN_VOLUMES[@]}" &&
    load volumes volumeSet/item volumeId \
      holder=attachmentSet/item/instanceId doomed=attachmentSet/item/deleteOnTermination \
      status=attachmentSet/item/status snapshot=snapshotId "server=@${PROTOCOL[tag.server]}" "used=@${PROTOCOL[tag.used]}"
}

# Auto Scaling takes minutes to notice that an instance has stopped, and does not say when one was launched.
read_instances() {
  call_aws ec2 DescribeInstances MaxResults=1000 "Filter.1.Name=tag:${PROTOCOL[tag.deployment]}" "Filter.1.Value.1=$DEPLOYMENT" &&
    load instances instancesSet/item instanceId \
      power=instanceState/name launched=launchTime vpc=vpcId "server=@${PROTOCOL[tag.server]}" \
      "budget=@${PROTOCOL[tag.maxUnavailable]}" "maintenance=@${PROTOCOL[tag.maintenance]}" "recycle=@${PROTOCOL[tag.recycle]}"
}

survey() {
  read_asgs && read_instances && read_enis && read_own_volumes
}

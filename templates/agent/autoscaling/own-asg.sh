# shellcheck shell=bash
# Finding this instance's ASG, and writing its tags.

# The tags that Terraform writes, by their fields in FLEET. It cannot put one back, since it has to ignore the agents'.
declare -A KEPT_TAGS=(
  [deployment]=${PROTOCOL[tag.deployment]} [group]=${PROTOCOL[tag.group]} [server]=${PROTOCOL[tag.server]}
  [revision]=${PROTOCOL[tag.revision]} [budget]=${PROTOCOL[tag.maxUnavailable]} [rollback]=${PROTOCOL[tag.rollback]}
  [standby]=${PROTOCOL[tag.standby]}
)
# Their values, as this instance last saw them.
declare -A KEPT_VALUES=()

# set_tags KEY VALUE [KEY VALUE...]
set_tags() {
  local tag count=0 fields=()

  while (($#)); do
    tag=Tags.member.$((++count))
    fields+=("$tag.ResourceId=$ASG" "$tag.ResourceType=auto-scaling-group" "$tag.PropagateAtLaunch=false")
    fields+=("$tag.Key=$1" "$tag.Value=$2")
    shift 2
  done
  call_aws autoscaling CreateOrUpdateTags "${fields[@]}"
}

# Puts back the tags that the last read lacked, and then returns 1, since that read is not to be relied on.
keep_tags() {
  local field lost=()

  KEPT_VALUES+=([deployment]=$DEPLOYMENT [group]=$GROUP [server]=$SERVER)
  for field in "${!KEPT_TAGS[@]}"; do
    if [[ ${FLEET[$ASG.$field]} ]]; then
      KEPT_VALUES[$field]=${FLEET[$ASG.$field]}
    elif [[ ${KEPT_VALUES[$field]-} ]]; then
      lost+=("${KEPT_TAGS[$field]}" "${KEPT_VALUES[$field]}")
    fi
  done
  if ((${#lost[@]})); then
    is_due tags 2 && set_tags "${lost[@]}" && log "put back the tags of $ASG"
    return 1
  fi
}

# Reads one instance's ASG, its state, and the address of its eth0.
locate() {
  local id=$1

  call_aws ec2 DescribeInstances "InstanceId.1=$id" &&
    load located instancesSet/item instanceId \
      "asg=@${PROTOCOL[tag.autoScalingGroup]}" power=instanceState/name address=privateIpAddress &&
    [[ ${FLEET[$id.asg]-} ]]
}

# This takes one page, however large the group is. After a reboot the ASG has to be found first.
read_own_asg() {
  if [[ $ASG ]]; then
    describe_asgs own_asg "AutoScalingGroupNames.member.1=$ASG" && { [[ ! ${FLEET[own_asg]} ]] || keep_tags; }
  else
    read_asgs
  fi
}

# An ASG that has lost the deployment's id is found by way of its instance.
read_asgs() {
  local status=0

  read_tagged_asgs || status=$?
  if ((status == 2)) && locate "$INSTANCE"; then
    ASG=${FLEET[$INSTANCE.asg]}
    read_own_asg || true
  fi
  ((status == 0)) && keep_tags
}

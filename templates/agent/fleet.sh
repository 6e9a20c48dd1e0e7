# shellcheck shell=bash
# What AWS says of the group, and what follows from it. Nothing here changes anything.

# Lists of ids: the group's ENIs and Auto Scaling groups ("ASGs"), and this server's ASGs, oldest first.
ENIS='' ASGS='' GENERATIONS=''
# This instance's ASG, and those that it may take over from though Berth did not make them.
ASG='' FOREIGN=''
# By the id of an ENI or volume.
declare -A HOLDER ATTACHMENT ADDRESSES PRIVATE_IP PUBLIC_IP IS_PEER RETIRED TAG_VALUES
# By the name of an ASG.
declare -A DESIRED MEMBERS BORN REVIVED PROVEN CLAIM LOCK REVISION BUDGET ROLLBACK TAKE_OVER_FROM
# By instance id.
declare -A ASG_OF LIFECYCLE HEALTH POWER LAUNCHED GROUP_OF
# By any of them.
declare -A SERVER_OF

ec2() {
  aws ec2 AWS_ENDPOINT_URL_EC2 2016-11-15 "$@"
}

autoscaling() {
  aws autoscaling AWS_ENDPOINT_URL_AUTO_SCALING 2011-01-01 "$@"
}

# load ELEMENT ID-PATH ARRAY=PATH...: for each such element of the XML in REPLY, sets ARRAY[id] to the text at PATH
# (several are joined by spaces), or to a tag if PATH is @key. IDS lists the ids.
load() {
  local name id value
  IDS=
  while read -r name id value; do
    local -n array=$name
    # shellcheck disable=SC2004,SC2034
    array[$id]=$value
    [[ $name != "${3%=*}" ]] || IDS+=" $id"
  done < <(awk -v RS='<' -F '>' -v element="/$1" -v id="/$2" -v wanted="${*:3}" '
    { gsub(/\n/, " ") }
    /^\// {
      if (path == root) {
        for (i = split(wanted, pairs, "[ =]"); i; i -= 2) print pairs[i - 1], text[id], text["/" pairs[i]]
        split(root = "", text)
      }
      if (key && $1 ~ /item|member/) { text["/@" key] = value; key = value = "" }
      sub("/[^/]*$", "", path)
      next
    }
    $1 !~ /[\/?]$/ {
      path = path "/" $1
      if (!root && path ~ element "$") root = path
      if ($1 ~ /^[kK]ey$/) key = $2
      if ($1 ~ /^[vV]alue$/) value = $2
      i = substr(path, length(root) + 1)
      if (root) text[i] = text[i] " " $2
    }' <<<"$REPLY")
}

read_asgs() {
  local name reply names=()
  for name in $FOREIGN; do
    names+=("AutoScalingGroupNames.member.$((${#names[@]} + 1))=$name")
  done
  [[ ! $FOREIGN ]] || { autoscaling DescribeAutoScalingGroups "${names[@]}" && reply=$REPLY; } || return
  autoscaling DescribeAutoScalingGroups Filters.member.1.{Name=tag:berth:group,Values.member.1="$GROUP"} || return
  REPLY+=${reply:-}
  load Instances/member InstanceId LIFECYCLE=LifecycleState HEALTH=HealthStatus
  load AutoScalingGroups/member AutoScalingGroupName DESIRED=DesiredCapacity BORN=CreatedTime \
    MEMBERS=Instances/member/InstanceId SERVER_OF=@berth:server REVISION=@berth:revision ROLLBACK=@berth:rollback \
    BUDGET=@berth:max-unavailable TAKE_OVER_FROM=@berth:take-over-from \
    PROVEN=@berth:state:proven CLAIM=@berth:state:claim LOCK=@berth:state:lock REVIVED=@berth:state:revived
  ASG_OF=()
  for name in $IDS; do
    BORN[$name]=${REVIVED[$name]:-${BORN[$name]}}
    [[ " $FOREIGN " != *" $name "* ]] || SERVER_OF[$name]=$SERVER PROVEN[$name]=foreign BORN[$name]=0
    for reply in ${MEMBERS[$name]}; do ASG_OF[$reply]=$name; done
  done
  ASGS=$(for name in $IDS; do echo "${BORN[$name]} $name"; done | LC_ALL=C sort | cut -d ' ' -f 2)
  GENERATIONS=
  for name in $ASGS; do
    [[ ${SERVER_OF[$name]} != "$SERVER" ]] || GENERATIONS+=" $name "
  done
  [[ ${ASG_OF[$INSTANCE]:-} ]] ||
    blocked "$INSTANCE" 'no Auto Scaling group of this server lists it' 'launch it from one' || return
  ASG=${ASG_OF[$INSTANCE]}
  FOREIGN=${TAKE_OVER_FROM[$ASG]}
}

read_enis() {
  ec2 DescribeNetworkInterfaces Filter.1.{Name=tag:berth:group,Value.1="$GROUP"} || return
  load networkInterfaceSet/item networkInterfaceId HOLDER=attachment/instanceId ATTACHMENT=attachment/attachmentId \
    MAC=macAddress PRIVATE_IP=privateIpAddress ADDRESSES=privateIpAddressesSet/item/privateIpAddress \
    PUBLIC_IP=association/publicIp TAG_VALUES=tagSet/item/value \
    SERVER_OF=@berth:server IS_PEER=@berth:peer RETIRED=@berth:retired
  ENIS=$IDS
}

read_volumes() {
  [[ $VOLUME_IDS ]] || return 0
  ec2 DescribeVolumes Filter.1.{Name=tag:berth:group,Value.1="$GROUP"} &&
    load volumeSet/item volumeId HOLDER=attachmentSet/item/instanceId
}

# Auto Scaling takes minutes to notice that an instance has stopped, and does not say when one was launched.
read_instances() {
  local id filter=(Filter.1.Name=instance-id)
  for id in "${!ASG_OF[@]}" "${HOLDER[@]}"; do
    [[ ${filter[*]} == *$id* ]] || filter+=("Filter.1.Value.${#filter[@]}=$id")
  done
  ec2 DescribeInstances "${filter[@]}" &&
    load instancesSet/item instanceId POWER=instanceState/name LAUNCHED=launchTime \
      GROUP_OF=@berth:group SERVER_OF=@berth:server
}

survey() {
  read_asgs && read_enis && read_volumes && read_instances
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  local asg=${ASG_OF[$1]:-}
  [[ ${POWER[$1]:-} =~ shutting|terminated ]] ||
    [[ $asg && (${DESIRED[$asg]} == 0 || ${LIFECYCLE[$1]} == Terminat* || ${HEALTH[$1]} == U*) ]]
}

# It may have clients, even if it is leaving. An instance outside Berth's ASGs is taken at its word.
is_answering() {
  [[ ${POWER[$1]:-} == running && ${HEALTH[$1]:-} != U* && ${LIFECYCLE[$1]:-InService} =~ InService|Terminating:Wait ]]
}

is_serving() {
  is_answering "$1" && ! is_leaving "$1"
}

# Of the same server, and from an older ASG, or from the same one and launched earlier. Ids break a tie.
is_older() {
  local asg=${ASG_OF[$1]:-?}
  [[ ${GENERATIONS%% "$ASG" *} == *" $asg "* ]] ||
    [[ $asg == "$ASG" && ${LAUNCHED[$1]:-Z}$1 < ${LAUNCHED[$INSTANCE]:-}$INSTANCE ]]
}

is_predecessor() {
  is_older "$1" ||
    { is_leaving "$1" && [[ $GENERATIONS == *" ${ASG_OF[$1]:-?} "* || ${GROUP_OF[$1]:-}/${SERVER_OF[$1]:-} == "$GROUP/$SERVER" ]]; }
}

# A claim lasts as long as the launch that made it, so a crash leaves nothing to clean up. `berth roll` sets the lock.
is_claimed() {
  local claimant=${CLAIM[$1]%% *}
  [[ $claimant && ${MEMBERS[$1]} == *$claimant* && ${LIFECYCLE[$claimant]} == Pending* && ${DESIRED[$1]} != 0 ]] ||
    [ "${LOCK[$1]:-0}" -gt "$EPOCHSECONDS" ]
}

# Sets PREDECESSOR to the other instance that holds one of this server's ENIs, and succeeds if that one serves.
predecessor_serves() {
  local id
  PREDECESSOR=none
  for id in $ENI_IDS; do
    [[ ${HOLDER[$id]:-$INSTANCE} == "$INSTANCE" ]] || PREDECESSOR=${HOLDER[$id]}
  done
  is_serving "$PREDECESSOR"
}

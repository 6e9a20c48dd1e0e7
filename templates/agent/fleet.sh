# shellcheck shell=bash
# What AWS says of the group, and what follows from it. Nothing here changes anything.

# Lists of ids: the group's ENIs and Auto Scaling groups ("ASGs"), this server's ASGs, and those of takeOverFrom.
ENIS='' ASGS='' GENERATIONS='' FOREIGN=''
# By the id of an ENI or volume.
# shellcheck disable=SC2034
declare -A HOLDER DOOMED ATTACHMENT IPV6_ADDRESSES PRIVATE_IP PUBLIC_IP PEER RETIRED TAGS
# By the name of an ASG.
declare -A DESIRED MEMBERS BORN REVIVED PROVEN CLAIM LOCK REVISION BUDGET ROLLBACK TAKE_OVER_FROM
# By instance id. "none" stands for the holder of what nobody holds.
declare -A ASG_OF LIFECYCLE HEALTH LAUNCHED POWER=([none]=terminated)
# By any of them.
declare -A SERVER_OF

ec2() {
  aws ec2 EC2 2016-11-15 "$@"
}

autoscaling() {
  aws autoscaling AUTO_SCALING 2011-01-01 "$@"
}

# load ELEMENT ID-PATH ARRAY=PATH...: for each such element of the XML in REPLY, sets ARRAY[id] to the text at PATH
# (several are joined by spaces), or to a tag if PATH is @key. IDS lists the ids.
# awk gets one record for each XML tag, with the tag's name in $1 and the text after it in $2.
load() {
  local name id value
  IDS=
  while read -r name id value; do
    local -n array=$name
    # shellcheck disable=SC2004,SC2034
    array[$id]=$value
    [[ $name != "${3%=*}" ]] || IDS+=" $id"
  done < <(awk -v RS='<' -F '>' -v name="/$1" -v id="/$2" -v fields="${*:3}" '
    { gsub(/\n/, " ") }
    /^\// {
      if (path == root) {
        for (i = split(fields, field, "[ =]"); i; i -= 2) print field[i - 1], text[id], text["/" field[i]]
        split(root = "", text)
      }
      if (key && $1 ~ /item|member/) { text["/@" key] = value; key = value = "" }
      sub("/[^/]*$", "", path)
      next
    }
    $1 !~ /[\/?]$/ {
      path = path "/" $1
      if (!root && path ~ name "$") root = path
      if ($1 ~ /^[kK]ey$/) key = $2
      if ($1 ~ /^[vV]alue$/) value = $2
      i = substr(path, length(root) + 1)
      if (root) text[i] = text[i] " " $2
    }' <<<"$REPLY")
}

# describe TYPE LOAD-ARGUMENT...: loads the group's resources of a type, whatever their status.
describe() {
  ec2 "Describe$1" Filter.1.{Name=tag:berth:group,Value.1="$GROUP"} && load "${@:2}" SERVER_OF=@berth:server
}

read_enis() {
  local id
  describe NetworkInterfaces networkInterfaceSet/item networkInterfaceId HOLDER=attachment/instanceId \
    DOOMED=attachment/deleteOnTermination ATTACHMENT=attachment/attachmentId MAC=macAddress \
    PRIVATE_IP=privateIpAddress ADDRESSES=privateIpAddressesSet/item/privateIpAddress PUBLIC_IP=association/publicIp \
    IPV6_ADDRESSES=ipv6AddressesSet/item/ipv6Address TAGS=tagSet/item/value PEER=@berth:peer RETIRED=@berth:retired || return
  ENIS=$IDS
  for id in $ENIS; do
    # shellcheck disable=SC2004
    ADDRESSES[$id]+=" ${IPV6_ADDRESSES[$id]}"
  done
}

read_volumes() {
  [[ ! ${VOLUMES[*]} ]] || describe Volumes volumeSet/item volumeId HOLDER=attachmentSet/item/instanceId \
    DOOMED=attachmentSet/item/deleteOnTermination
}

# Sets ASG to this instance's own. A foreign ASG counts as this server's oldest generation.
read_asgs() {
  local asg id pages=''
  for asg in $FOREIGN; do
    autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$asg" || return
    pages+=$REPLY
  done
  autoscaling DescribeAutoScalingGroups Filters.member.1.{Name=tag:berth:group,Values.member.1="$GROUP"} || return
  REPLY+=$pages
  load Instances/member InstanceId LIFECYCLE=LifecycleState HEALTH=HealthStatus
  load AutoScalingGroups/member AutoScalingGroupName DESIRED=DesiredCapacity BORN=CreatedTime \
    MEMBERS=Instances/member/InstanceId SERVER_OF=@berth:server REVISION=@berth:revision ROLLBACK=@berth:rollback \
    BUDGET=@berth:max-unavailable TAKE_OVER_FROM=@berth:take-over-from \
    PROVEN=@berth:state:proven CLAIM=@berth:state:claim LOCK=@berth:state:lock REVIVED=@berth:state:revived
  ASGS=$IDS GENERATIONS=''
  for asg in $ASGS; do
    BORN[$asg]=${REVIVED[$asg]:-${BORN[$asg]}}
    [[ " $FOREIGN " != *" $asg "* ]] || SERVER_OF[$asg]=$SERVER PROVEN[$asg]=foreign BORN[$asg]=0
    [[ ${SERVER_OF[$asg]} != "$SERVER" ]] || GENERATIONS+=" $asg"
    for id in ${MEMBERS[$asg]}; do
      ASG_OF[$id]=$asg SERVER_OF[$id]=${SERVER_OF[$asg]}
    done
  done
  ASG=${ASG_OF[$INSTANCE]:-}
  [[ $ASG ]] || blocked "$INSTANCE" "no Auto Scaling group of $GROUP has it" 'apply again' || return
  FOREIGN=${TAKE_OVER_FROM[$ASG]}
}

# Auto Scaling takes minutes to notice that an instance has stopped, and does not say when one was launched.
survey() {
  read_asgs && read_enis && read_volumes &&
    describe Instances instancesSet/item instanceId POWER=instanceState/name LAUNCHED=launchTime
}

# A leaving instance never serves again, and its own agent takes nothing back: it is fenced.
is_leaving() {
  [[ ${POWER[$1]:-} =~ shutting|terminated || ${DESIRED[${ASG_OF[$1]:-none}]:-} == 0 ||
    ${LIFECYCLE[$1]:-}${HEALTH[$1]:-} =~ Terminat|Unhealthy ]]
}

# It may have clients, even if it is leaving. An instance that the agent cannot see is taken to be well.
is_answering() {
  [[ ${POWER[$1]:-running}${LIFECYCLE[$1]:-InService}${HEALTH[$1]:-Healthy} =~ running(InService|Terminating:Wait)Healthy ]]
}

is_serving() {
  is_answering "$1" && ! is_leaving "$1"
}

# is_older_asg ASG OTHER
is_older_asg() {
  [[ ${BORN[$1]:-Z}$1 < ${BORN[$2]}$2 ]]
}

# From an older ASG than this instance, or from the same one and launched earlier. Ids break a tie.
is_older() {
  is_older_asg "${ASG_OF[$1]:-none}" "$ASG" ||
    [[ ${ASG_OF[$1]:-} == "$ASG" && ${LAUNCHED[$1]:-Z}$1 < ${LAUNCHED[$INSTANCE]}$INSTANCE ]]
}

is_predecessor() {
  [[ ${SERVER_OF[$1]:-} == "$SERVER" ]] && { is_leaving "$1" || is_older "$1"; }
}

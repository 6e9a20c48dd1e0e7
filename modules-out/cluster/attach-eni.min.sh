set -Eeuo pipefail
shopt -s nullglob
E=/var/lib/berth
I=/run/berth
Ab=install
Bg=
Bh=
Bi=0
log() {
TZ=UTC printf '%(%FT%TZ)T berth: %s\n' -1 "${*//$'\n'/ }" >&2
}
announce() {
[[ $Bg == "$1 $((SECONDS / 3600))" ]] || log "state=$1"
Bg="$1 $((SECONDS / 3600))"
}
step() {
Ab=$1
log "step $Ab"
}
fail() {
local Cl=$1 Cm=$2 Cn=$3
log "FAILED at step $Ab: $Cl: $Cm. Fix: $Cn."
exit 1
}
nap() {
sleep "$1" &
wait $! || true
}
A() {
local Co=$((SECONDS + $1)) U=20
shift
until "$@"; do
((SECONDS <= Co)) || return 1
nap "0.$((U / 100))$((U / 10 % 10))"
((U >= 500)) || U=$((U + 10))
done
}
imds() {
local path=$1 Cp=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
shift
curl -sf -m 2 --noproxy '*' "$@" "${Cp%/}/latest/$path"
}
metadata() {
if ((SECONDS >= Bi)); then
Bh=$(imds api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return
Bi=$((SECONDS + 600))
fi
REPLY=$(imds "meta-data/$1" "${@:2}" -H @- <<<"X-aws-ec2-metadata-token: $Bh")
}
declare -A V An
declare -A R ADDRESSES Ao
Ap=
Ak() {
local path mac id
for path in /sys/class/net/*/address; do
link=${path:15:-8}
read -r mac <"$path" && read -r id <"${path%/*}/ifindex" && [[ -e /run/udev/data/n$id &&($mac == "${R[$1]:-}" || (! ${R[$1]:-} && "${R[*]} 00:00:00:00:00:00" != *"$mac"*)) ]] || continue
metadata "network/interfaces/macs/$mac/{interface-id,local-ipv4s,ipv6s,subnet-ipv4-cidr-block}" -w '|' &&[[ $REPLY == eni-*\|[1-9]*\|*\|*\| ]] && id=${REPLY%%|*} && R[$id]=$mac Ao[$id]=${REPLY//$'\n'/ }
[[ $mac == "${R[$1]:-}" && ${Ao[$1]:-} ]] && return
done
return 1
}
T() {
local Aq=$1 Cq=$2 address Bj=/${subnet#*/} Ar=192.0.2.1 Bk=169.254.0.0/16 Bl
shift 2
(($#)) || return 0
[[ $Aq == -4 ]] || Bj=' nodad' Ar=2001:db8::1 Bk=fd00:ec2::/32
for address; do
Bl+="address add $address$Bj dev $link noprefixroute
rule add protocol kernel pref 1001 from $address table $table
"
done
if [[ ${V[$name]:-} ]]; then
U "$@" && return
log "restoring $link"
fi
ip "$Aq" -force -batch - 2>"$I/ip" <<<"link set $link up mtu $Cr group 1000
$Bl route replace default via $Cq onlink protocol kernel dev $link table $table
rule add protocol kernel pref 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000
${As:+rule add protocol kernel pref 1002 to $Bk table main
rule add protocol kernel pref 1003 table $table}"
U "$@"
}
U() {
for address; do
REPLY=$(ip "$Aq" -batch - 2>&1 <<<"address show dev $link to $address
route get $Ar from $address
${As:+route get $Ar}") &&[[ $REPLY == *'group 1000'*inet* && ${REPLY//"dev $link table $table "/} != *' dev '* ]] || return
done
}
J() {
local name=$1 table=$((1000 + $3)) link ipv4s ipv6s subnet address As=
At='its link or its metadata did not appear'
Ak "$2" || return
IFS='|' read -r _ ipv4s ipv6s subnet _ <<<"${Ao[$2]}"
for address in ${ADDRESSES[$2]:-}; do
[[ ${V[$name]:-} || "$ipv4s $ipv6s " == *"${address##*:} "* ]] || return
done
[[ $name != - ]] || read -r Cr <"/sys/class/net/$link/mtu"
[[ $name != "$EGRESS_INTERFACE" ]] || As=true
At="$link did not take its addresses and routes (see $I/ip)"
echo 2 >"/proc/sys/net/ipv4/conf/$link/rp_filter"
address=${subnet%/*}
T -4 "${address%.*}.$((${address##*.} + 1))" $ipv4s && T -6 fe80:ec2::1 $ipv6s &&V[$name]=$link An[$name]=$ipv4s${ipv6s:+ $ipv6s}
}
K() {
[[ $Ap ]] || { metadata mac && metadata "network/interfaces/macs/$REPLY/interface-id" && Ap=$REPLY; } &&J - "$Ap" 0
}
V() {
local A name id index
[[ ${V[-]:-} ]] || A "${1:-120}" K ||fail metadata 'it does not answer' 'let root reach it'
for A in "${INTERFACES[@]}"; do
read -r name id index _ <<<"$A"
A "${1:-120}" J "$name" "$id" "$index" ||fail "$name ($id)" "$At" 'check that it is attached, and read dmesg'
done
}
L() {
local A name id index K=0
K || true
for A in "${INTERFACES[@]}"; do
read -r name id index _ <<<"$A"
J "$name" "$id" "$index" || { log "$name ($id): $At" && K=1; }
done
return $K
}
declare -A O Bm
W() {
local path serial device=xvd${3: -1}
for path in /sys/block/nvme*/device/serial; do
read -r serial <"$path" && [[ $serial == "${2/-/}" ]] && device=${path:11:-14}
done
[[ -e /sys/block/$device && -b /dev/$device ]] && O[$1]=/dev/$device
}
Al() {
local Bn
for Bn in 0 131071K; do
REPLY=$(blkid -pO $Bn "$1" 2>&1)
[[ $? == 2 && ! $REPLY ]] || return
done
[[ $(wipefs "$1" 2>&1 && head -c 1M "$1" | wc -c) == 1048576 ]]
}
X() {
findmnt -S "${O[$1]}" -M "$2" >/dev/null
}
Am() {
local volume="$1 ($2)" device=${O[$1]} filesystem=$4 F=$5 Au=$6 Bo=$7 found
if ! X "$1" "$F"; then
if Al "$device"; then
log "$volume is blank; formatting it as $filesystem"
"mkfs.$filesystem" -q "$device" || fail "$volume" "mkfs.$filesystem failed" 'install it in the prepare script'
fi
found=$(blkid -p -o value -s TYPE -s PTTYPE "$device")
[[ $found == "$filesystem" ]] ||fail "$volume" "it is neither blank nor $filesystem (found: ${found:-nothing readable})" 'check filesystem in the spec, or repair it'
mkdir -p "$F"
chattr +i "$F" 2>/dev/null
mount -t "$filesystem" -o "$Bo" "$device" "$F" ||fail "$volume" 'mount failed' 'check mountOptions, and read dmesg'
restorecon "$F" 2>/dev/null
fi
[[ $Au == root:root || ,$Bo, == *,ro,* ]] || chown "$Au" "$F" ||fail "$volume" "cannot give it to $Au" 'create the user in the prepare script'
}
Y() {
local name=$1 device=${O[$1]} filesystem=$4 F=$5 Av
read -r Av <"/sys/block/${device##*/}/size" || return
[[ $Av != "${Bm[$name]:-}" ]] || return 0
Bm[$name]=$Av
REPLY=$(if [[ $filesystem == xfs ]]; then xfs_growfs "$F"; else resize2fs "$device"; fi 2>&1) ||log "could not grow $name: $REPLY"
}
Z() {
local A volume
for A in "${VOLUMES[@]}"; do
read -ra volume <<<"$A"
A "${1:-120}" W "${volume[@]}" ||fail "${volume[0]} (${volume[1]})" 'its device did not appear' 'check that it is attached, and read dmesg'
[[ ${volume[4]} == - ]] || { Am "${volume[@]}" && Y "${volume[@]}"; }
done
}
Aa() {
local A volume
for A in "${VOLUMES[@]}"; do
read -ra volume <<<"$A"
W "${volume[@]}" &&{ [[ ${volume[4]} == - ]] || { X "${volume[0]}" "${volume[4]}" && Y "${volume[@]}"; }; } &&continue
log "${volume[0]} (${volume[1]}) is gone or not mounted"
return 1
done
}
An() {
local index F K=0
for ((index = ${#VOLUMES[@]}; index--; )); do
read -r _ _ _ _ F _ <<<"${VOLUMES[index]}"
[[ $F == - ]] || ! mountpoint -q "$F" || umount "$F" || K=1
done
return $K
}
Bp=
Ac=0
Ao() {
local A Aw
: >"$E/environment"
for A in "${FILES[@]}"; do
Aw=$E/${A% *}
base64 -d <<<"${A#* }" >"$Aw"
chmod 700 "$Aw"
done
}
Ap() {
local A name key addresses=${An[${INTERFACES%% *}]:-}
printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS:-}" ADDRESS "${addresses%% *}"
for A in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
name=${A%% *}
key=${name//-/_}
if [[ $A == "$name vol-"* ]]; then
echo "BERTH_${key^^}_DEVICE='${O[$name]:-}'"
else
addresses=${An[$name]:-}
printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${V[$name]:-}"
fi
done
echo "$(<"$E/environment")"
}
M() {
local text
text=$(Ap)
[[ $text != "$Bp" ]] || return 0
echo "$text" >/etc/berth/.environment
mv /etc/berth/{.,}environment
Bp=$text
}
N() {
local script=$E/$1 start
[[ -e $script ]] || return 0
read -rn 2 start <"$script" || true
[[ $start == '#!' ]] || script="bash -e $script"
flock -o "$E/$1" timeout -k 5 "$2" bash -ac "unset NOTIFY_SOCKET; . /etc/berth/environment; exec $script" &
wait $!
}
Ab() {
[[ ! -e $3 ]] || return 0
step "$1"
M
N "$1" "$2" ||fail "the $1 script" "it exited with $? (124 is a timeout)" 'read the output above'
: >"$3"
}
prepare() {
Ab prepare "$LAUNCH_TIMEOUT" "$E/prepared"
}
Ac() {
M
systemd-notify --ready || true
while nap "${BERTH_WATCHDOG_SECONDS:-5}" && [[ -e /proc/$$ && ! -e $I/$$ ]]; do
L || true
done &
: >"$I/start"
Ab start "$HEALTH_TIMEOUT" "$I/started"
Ac=$SECONDS
}
Aq() {
[[ -e $I/start ]] || return 0
N stop 60 || log "the stop script exited with $?"
rm -f "$I"/start{,ed}
}
check() {
[[ ! -e $E/$1-check ]] || (N "$1-check" 10) &>"$I/$1"
}
Ad() {
step health
A "$HEALTH_TIMEOUT" check health ||fail 'the health check' "it did not pass in $HEALTH_TIMEOUT s ($(tail -n 3 "$I/health"))" 'repair the service, or raise rollout.healthTimeoutSeconds'
Ac=$SECONDS
}
Ar() {
check health && Ac=$SECONDS
((SECONDS - Ac > HEALTH_TIMEOUT))
}
Ad='' W='' Ax=0 Bq=0
Ae=(AWS 'it does not answer' 'apply again')
blocked() {
if [[ ${Ae[*]} != "$*" ]]; then
log "waiting for $1: $2"
Ae=("$@") Bq=$SECONDS
fi
((SECONDS - Bq < 30)) || nap 2
return 1
}
identify() {
metadata '{instance-id,placement/region,services/domain}' -w ' ' && read -r C Br Ad <<<"$REPLY"
[[ $Ad ]] || blocked metadata 'it does not answer' 'let root reach it'
}
As() {
local value='[": ]+([^"]+)'
((SECONDS >= Ax)) || return 0
metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&[[ $REPLY =~ KeyId$value.*AccessKey$value.*\"Token$value ]] ||blocked metadata 'it has no credentials' 'check the instance profile' || return
printf -v Cs 'user="%s:%s"\nheader="X-Amz-Security-Token: %s"' "${BASH_REMATCH[@]:1}"
Ax=$((SECONDS + 240))
}
aws() {
local Af=AWS_ENDPOINT_URL_$2 field Bs=() next=() X='' Bt=0
Af=${!Af:-${AWS_ENDPOINT_URL:-https://$1.$Br.$Ad}}
for field in "Version=$3" "Action=$4" "${@:5}"; do
Bs+=(--data-urlencode "$field")
done
W=
while ((Bt < 4)) && As; do
REPLY=$(echo "$Cs" | curl -qsSK - -m 15 --connect-timeout 3 -w '\n%{http_code}' --aws-sigv4 "aws:amz:$Br:$1" "${Bs[@]}" "${next[@]}" "${Af%/}/" 2>&1) && [[ $REPLY == *200 ]] && {
X+=$REPLY
[[ $REPLY =~ extToken\>([^<]+)\</ ]] || { REPLY=$X && return; }
next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
continue
}
if [[ $REPLY =~ Code\>([^<]*).*\<Message\>([^<$'\n']{0,200}) ]]; then
W="${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
blocked "$4" "$W" 'read docs/troubleshooting.md'
else
blocked "$Af" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
fi
[[ $REPLY != *4?? || $W =~ Throttl|Expired ]] || return
Ax=0
nap "$((Bt++ / 2)).$RANDOM"
done
return 1
}
Y='' Ag='' Ah='' Ai=''
declare -A L Ay Bu IPV6_ADDRESSES Bv Bw Bx Az TAGS
declare -A S Aj P By M Z Bz Ba Bb Ca Cb
declare -A N J Bc T Bd=([none]=terminated)
declare -A H
ec2() {
aws ec2 EC2 2016-11-15 "$@"
}
autoscaling() {
aws autoscaling AUTO_SCALING 2011-01-01 "$@"
}
load() {
local name id value
Be=
while read -r name id value; do
local -n array=$name
array[$id]=$value
[[ $name != "${3%=*}" ]] || Be+=" $id"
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
describe() {
ec2 "Describe$1" Filter.1.{Name=tag:berth:group,Value.1="$GROUP"} && load "${@:2}" H=@berth:server
}
E() {
local id
describe NetworkInterfaces networkInterfaceSet/item networkInterfaceId L=attachment/instanceId Ay=attachment/deleteOnTermination Bu=attachment/attachmentId R=macAddress Bv=privateIpAddress ADDRESSES=privateIpAddressesSet/item/privateIpAddress Bw=association/publicIp IPV6_ADDRESSES=ipv6AddressesSet/item/ipv6Address TAGS=tagSet/item/value Bx=@berth:peer Az=@berth:retired || return
Y=$Be
for id in $Y; do
ADDRESSES[$id]+=" ${IPV6_ADDRESSES[$id]}"
done
}
Ae() {
[[ ! ${VOLUMES[*]} ]] || describe Volumes volumeSet/item volumeId L=attachmentSet/item/instanceId Ay=attachmentSet/item/deleteOnTermination
}
F() {
local B id X=''
for B in $Ai; do
autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$B" || return
X+=$REPLY
done
autoscaling DescribeAutoScalingGroups Filters.member.1.{Name=tag:berth:group,Values.member.1="$GROUP"} || return
REPLY+=$X
load Instances/member InstanceId J=LifecycleState Bc=HealthStatus
load AutoScalingGroups/member AutoScalingGroupName S=DesiredCapacity P=CreatedTime Aj=Instances/member/InstanceId H=@berth:server Ba=@berth:revision Ca=@berth:rollback Bb=@berth:max-unavailable Cb=@berth:take-over-from M=@berth:state:proven Z=@berth:state:claim Bz=@berth:state:lock By=@berth:state:revived
Ag=$Be Ah=''
for B in $Ag; do
P[$B]=${By[$B]:-${P[$B]}}
[[ " $Ai " != *" $B "* ]] || H[$B]=$SERVER M[$B]=foreign P[$B]=0
[[ ${H[$B]} != "$SERVER" ]] || Ah+=" $B"
for id in ${Aj[$B]}; do
N[$id]=$B H[$id]=${H[$B]}
done
done
D=${N[$C]:-}
[[ $D ]] || blocked "$C" "no Auto Scaling group of $GROUP has it" 'apply again' || return
Ai=${Cb[$D]}
}
survey() {
F && E && Ae &&describe Instances instancesSet/item instanceId Bd=instanceState/name T=launchTime
}
B() {
[[ ${Bd[$1]:-} =~ shutting|terminated || ${S[${N[$1]:-none}]:-} == 0 ||${J[$1]:-}${Bc[$1]:-} =~ Terminat|Unhealthy ]]
}
Af() {
[[ ${Bd[$1]:-running}${J[$1]:-InService}${Bc[$1]:-Healthy} =~ running(InService|Terminating:Wait)Healthy ]]
}
G() {
Af "$1" && ! B "$1"
}
O() {
[[ ${P[$1]:-Z}$1 < ${P[$2]}$2 ]]
}
Ag() {
O "${N[$1]:-none}" "$D" ||[[ ${N[$1]:-} == "$D" && ${T[$1]:-Z}$1 < ${T[$C]}$C ]]
}
At() {
[[ ${H[$1]:-} == "$SERVER" ]] && { B "$1" || Ag "$1"; }
}
Ak=
P() {
autoscaling CreateOrUpdateTags Tags.member.1.{ResourceId="$D",ResourceType=auto-scaling-group,Key="berth:state:$1",Value="$2",PropagateAtLaunch=false}
}
Au() {
local id=${Z[$1]:-none}
id=${id% *}
[ "${Bz[$1]:-0}" -gt "$EPOCHSECONDS" ] ||{ [[ ${J[$id]:-} == Pending* && ${Aj[$1]} == *$id* ]] && ! B "$id"; }
}
Av() {
local id up='' Cc=$Ag
for id in $Y; do
[[ ${Az[$id]} ]] || G "${L[$id]:-none}" && up+=" ${H[$id]} "
done
[[ ${T[$Q]:-} ]] || Cc+=$Y
for id in $Cc; do
[[ $up == *" ${H[$id]} "* ]] && ! Au "$id" || down[${H[$id]:-$SERVER}]=true
done
unset 'down[$SERVER]'
}
Aw() {
local B name
for B in $Ah; do
[[ ${M[$B]} && ${Ba[$B]} == "${Ba[$D]}" && $B != "${N[$Q]}" ]] || continue
for name in "${!down[@]}"; do
restore "$name"
done
done
}
claim() {
local -A down=()
Av
if [[ ${Bb[$D]} != all ]] && [ ${#down[@]} -ge "${Bb[$D]:-1}" ]; then
[[ ! $Ak && ${Z[$D]} != "$C"* ]] || P claim none
Ak=
Aw
nap "$((RANDOM % 3)).$RANDOM"
blocked rollout.maxUnavailable "down or being replaced: ${!down[*]}" 'run berth roll, which mends those first'
elif [[ ${Z[$D]} != "${Ak:=$C $RANDOM}" ]]; then
P claim "$Ak" && nap 1
return 1
fi
}
C() { :; }
drain() { :; }
Al=$((EPOCHSECONDS + LAUNCH_TIMEOUT * 3 / 4))
Cd=
D() {
local Bf=$((Al - EPOCHSECONDS))
echo $((Bf < 1 ? 1 : Bf < $1 ? Bf : $1))
}
await() {
A $((Al - EPOCHSECONDS)) "$@" || fail "${Ae[@]}"
}
Ah() {
((EPOCHSECONDS + $1 < Al)) ||fail "$D" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
}
Ax() {
survey && [[ ${T[$C]:-} ]] || return
local start=${P[$D]}
[[ ! ${M[$D]} ]] || start=${T[$C]}
Al=$(($(date -d "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}
Q() {
! B "$C" || fail "$C" "$D has let it go" 'none if the replacement works'
}
R() {
local id G
Q=none
for id in $Ce "${Cf[@]}"; do
[[ ${H[$id]:-} ]] || blocked "$id" 'it is gone, or has lost its tags' 'apply again' || return
G=${L[$id]:-$C}
[[ $G != "$C" ]] || continue
At "$G" ||blocked "$id" "it is held by $G, which is not a predecessor" 'detach it, or name its group in takeOverFrom' ||return
[[ ${Ay[$id]} != true ]] ||blocked "$id" "it would be deleted with $G" 'clear DeleteOnTermination' || return
Q=$G
done
}
decide() {
local A name id Cg
survey && Q && R || return
for A in "${INTERFACES[@]}"; do
read -r _ id _ Cg <<<"$A"
[[ $Cg != public || ${Bw[$id]} ]] || blocked "$id" 'it has no Elastic IP' 'apply again' || return
done
for name in $Ai; do
[[ ${S[$name]:-0} == [01] ]] || fail "$name" 'it has several servers' 'name only groups of one in takeOverFrom'
done
! G "$Q" || { claim && : >"$E/replacing"; }
}
scale() {
local Ch=(SetDesiredCapacity)
[[ ${M[$1]} != foreign ]] || Ch=(UpdateAutoScalingGroup MinSize=0)
autoscaling "${Ch[@]}" "AutoScalingGroupName=$1" "DesiredCapacity=$2" && S[$1]=$2 && log "scaled $1 to $2"
}
fence() {
local B id
Q
R || { survey; return 1; }
for B in $Ah; do
[[ ${S[$B]} == 0 ]] || ! O "$B" "$D" || scale "$B" 0 || return
done
for id in ${Aj[$D]}; do
! Ag "$id" || B "$id" ||autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false || return
done
}
refence() {
F && fence
}
H() {
$Ci || { refence && Ci=true; }
}
I() {
local name=terminate
[[ ${J[$1]:-} == *Wait && ${M[${N[$1]}]} != foreign ]] || return
[[ ${J[$1]} != Pending* ]] || name=launch
autoscaling CompleteLifecycleAction "AutoScalingGroupName=${N[$1]}" "InstanceId=$1" "LifecycleHookName=berth-$name" "LifecycleActionResult=$2"
}
attach() {
ec2 "Attach$1" "$1Id=$2" "InstanceId=$C" "${@:3}" && log "attached $2" && return
[[ ! $W =~ AttachmentLimit|Combination|Zone|Key ]] || fail "$2" "${Ae[@]:1}"
return 1
}
Ay() {
local G=${L[$1]}
if [[ $G ]]; then
if ! Af "$G" || ((SECONDS >= Ct)); then
H && I "$G" ABANDON
fi
blocked "$1" "$G may still write to it" 'stop that instance by force'
else
H && attach Volume "$1" "Device=$2"
fi
}
Az() {
local G=${L[$1]} id=${Bu[$1]}
if [[ $G ]]; then
if [[ $Cd != *$id* ]]; then
H && ec2 DetachNetworkInterface "AttachmentId=$id" Force=true && Cd+=$id || return
fi
blocked "$1" "$G has not released it" 'stop that instance by force'
else
H && attach NetworkInterface "$1" "DeviceIndex=$2" NetworkCardIndex=0
fi
}
take() {
local A id Aa Ci=false K=0
"$1" || return
for A in "${@:3}"; do
read -r _ id Aa _ <<<"$A"
[[ ${L[$id]} == "$C" ]] || "$2" "$id" "$Aa" || K=1
done
return $K
}
Ba() {
F && Q || return
{ L && Aa; } ||blocked "server $SERVER" 'it lost an ENI or a volume' 'read the output above' || return
[[ ${J[$C]} =~ InService|Proceed ]] || { P proven true && I "$C" CONTINUE; }
}
launch() {
Ah 0
K || true
LAUNCH_TIMEOUT=$(D "$LAUNCH_TIMEOUT") prepare
step decide
await decide
S
drain
step fence
! G "$Q" || Ah $((LAUNCH_TIMEOUT / 10))
fence || await refence
step take
Ct=$((SECONDS + 20))
await take Ae Ay "${VOLUMES[@]}"
await take E Az "${INTERFACES[@]}"
V "$(D 120)"
Z "$(D 120)"
local HEALTH_TIMEOUT=$HEALTH_TIMEOUT
HEALTH_TIMEOUT=$(D "$HEALTH_TIMEOUT")
Ac
Ad
step prove
[[ ! -e $E/replacing ]] || A "$(D "$HEALTH_TIMEOUT")" check ready ||fail 'the ready check' "it did not pass ($(tail -n 3 "$I/ready"))" 'repair the cluster'
await C "$C" elb RegisterTargets
[[ ! -e $E/balanced ]] || await C "$C" target_is healthy
await Ba
}
Ce='' Cj=0
declare -A Cf
S() {
local id
for id in $Y; do
[[ ! ${Bx[$id]} || ${Az[$id]} ]] || echo "${H[$id]}=${Bv[$id]}"
done | sort | xargs >"$E/peers"
PEERS=$(<"$E/peers")
}
boot() {
local A name id
for A in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
read -r name id _ <<<"$A"
if [[ $id == vol-* ]]; then Ce+=" $id"; else Cf[$name]=$id; fi
done
step survey
await identify
[[ -e $E/launched ]] || { await Ax && S; }
if [[ -e $E/launched || ${J[$C]} == InService ]]; then resume; else launch; fi
: >"$E/launched"
Ck=$SECONDS
}
resume() {
step resume
PEERS=$(<"$E/peers")
Aj
V
Z
Ac
Ad
}
Ai() {
metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}
Aj() {
! Ai || leave "$DRAIN_SECONDS"
}
Bb() {
Ai && F && I "$C" CONTINUE
}
leave() {
local A name id filesystem F
set +e
trap - ERR EXIT
step leave
[[ ${TARGETS[*]} ]] && A 30 E && A 30 C "$C" withdraw &&A "$1" C "$C" is_drained
release && for A in "${VOLUMES[@]}"; do
read -r name id _ filesystem F _ <<<"$A"
[[ ${O[$name]:-} && $F != - && ! -e /sys/fs/$filesystem/${O[$name]##*/} ]] &&ec2 DetachVolume "VolumeId=$id" "InstanceId=$C"
done
A 300 Bb
exit 78
}
Bc() {
local A id Aa
survey || return
! B "$C" || leave 0
for A in "${INTERFACES[@]}"; do
read -r _ id Aa _ <<<"$A"
[[ ${L[$id]:-} ]] || attach NetworkInterface "$id" "DeviceIndex=$Aa" NetworkCardIndex=0
done
}
condemn() {
step replace
fail "server $SERVER" "$1" 'none if the replacement works'
}
tick() {
Aj
if ! Aa || Ar; then
release || true
condemn 'it lost a volume, or its health check keeps failing'
elif L; then
Ck=$SECONDS
announce healthy
! $METRIC || report_metric
if ((SECONDS > Cj)); then
Cj=$((SECONDS + 60))
! E || S
M
fi
else
announce unhealthy
((SECONDS - Ck < HEALTH_TIMEOUT)) || condemn 'it lost an ENI'
Bc || true
fi
}
restore() {
local B Am=
for B in $Ag; do
[[ ${H[$B]} == "$1" && $B != "$D" ]] || continue
[[ ${S[$B]} == 0 ]] || return 0
[[ ! ${M[$B]} ]] || O "$B" "${Am:-$B}" || Am=$B
done
[[ ! $Am ]] || scale "$Am" 1
}
resign() {
[[ ${M[$D]} ]] || B "$C" ||{ { [[ ${Ca[$D]} != true ]] || restore "$SERVER"; } && scale "$D" 0; }
}
Bd() {
survey || return
if [[ ${J[$C]} == Pending* ]]; then
[[ ${Z[$D]} != i-* ]] || ! R || ! G "$Q" ||A 20 C "$Q" elb RegisterTargets
resign && I "$C" ABANDON
else
B "$C" ||autoscaling SetInstanceHealth "InstanceId=$C" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
fi
}
Be() {
(
[[ $Ad && $Ab != watch ]] && A 60 Bd && leave 0
) &
wait $! || exit $?
}
Bf() {
install -m 700 "$0" /usr/local/sbin/attach-eni
rm -rf "$E"
mkdir -p /etc/berth "$E" /var/lib/cloud/instance/berth
Ao
printf '%s\n' >/etc/systemd/system/attach-eni.service '[Unit]' {Wants,After}=network-online.target ConditionPathExists=/var/lib/cloud/instance/berth '[Service]' 'ExecStart=/usr/local/sbin/attach-eni run' Type=notify NotifyAccess=all User=root TimeoutStartSec=infinity Restart=on-failure RestartSec=5 RestartPreventExitStatus=78 KillMode=process StandardOutput=journal+console '[Install]' WantedBy=multi-user.target
systemctl enable attach-eni
systemctl restart --no-block attach-eni
}
release() {
Aq
An
}
Bg() {
mkdir -p "$I"
eval "$(
. "$E/environment"
for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do echo "export $name=${!name@Q}"; done
)"
trap 'trap - EXIT ERR; [[ $(systemctl is-system-running) != stopping ]] || { step stop; release; }; exit 0' TERM
trap '((BASH_SUBSHELL)) || fail attach-eni "line $LINENO exited with $?" "read the output above"' ERR
trap 'set +e; trap - ERR; announce failed; Be' EXIT
announce starting
boot
step watch
: >"$I/$$"
while true; do
nap "${BERTH_WATCHDOG_SECONDS:-5}"
tick
done
}
if (($#)); then Bg; else Bf; fi

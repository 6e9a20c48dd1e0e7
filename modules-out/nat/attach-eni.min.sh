set -Eeuo pipefail
shopt -s nullglob
E=/var/lib/berth
J=/run/berth
Ad=install
Bl=
Bm=
Bn=0
log() {
TZ=UTC printf '%(%FT%TZ)T berth: %s\n' -1 "$*" >&2
}
announce() {
[[ $Bl == "$1 $((SECONDS / 3600))" ]] || log "state=$1"
Bl="$1 $((SECONDS / 3600))"
}
step() {
Ad=$1
log "step $Ad"
}
fail() {
local Cn=$1 Co=$2 Cp=$3
log "FAILED at step $Ad: $Cn: $Co. Fix: $Cp."
exit 1
}
exec {Cq}<> <(:)
nap() {
read -rt "$1" -u "$Cq" || true
}
A() {
local Cr=$((SECONDS + $1)) V=20
shift
until "$@"; do
((SECONDS <= Cr)) || return 1
nap "0.$((V / 100))$((V / 10 % 10))"
((V >= 500)) || V=$((V + 10))
done
}
imds() {
local path=$1 Cs=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
shift
curl -sf -m 2 --noproxy '*' "$@" "${Cs%/}/latest/$path"
}
metadata() {
if ((SECONDS >= Bn)); then
Bm=$(imds api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return
Bn=$((SECONDS + 600))
fi
REPLY=$(imds "meta-data/$1" "${@:2}" -H @- <<<"X-aws-ec2-metadata-token: $Bm")
}
declare -A W Ap
declare -A N ADDRESSES Aq
Ar=
Al() {
local path mac id
for path in /sys/class/net/*/address; do
link=${path:15:-8}
read -r mac <"$path" && read -r id <"${path%/*}/ifindex" && [[ -e /run/udev/data/n$id &&($mac == "${N[$1]:-}" || (! ${N[$1]:-} && "${N[*]} 00:00:00:00:00:00" != *"$mac"*)) ]] || continue
metadata "network/interfaces/macs/$mac/{interface-id,local-ipv4s,ipv6s,subnet-ipv4-cidr-block}" -w '|' &&[[ $REPLY == eni-*\|[1-9]*\|*\|*\| ]] && id=${REPLY%%|*} && N[$id]=$mac Aq[$id]=${REPLY//$'\n'/ }
[[ $mac == "${N[$1]:-}" && ${Aq[$1]:-} ]] && return
done
return 1
}
T() {
local As=$1 Ct=$2 address Bo=/${subnet#*/} At=192.0.2.1 Bp=169.254.0.0/16 Bq
shift 2
(($#)) || return 0
[[ $As == -4 ]] || Bo=' nodad' At=2001:db8::1 Bp=fd00:ec2::/32
for address; do
Bq+="address add $address$Bo dev $link noprefixroute
rule add protocol kernel pref 1001 from $address table $table
"
done
if [[ ${W[$name]:-} ]]; then
U "$@" && return
log "restoring $link"
fi
ip "$As" -force -batch - 2>"$J/ip" <<<"link set $link up mtu $Cu group 1000
$Bq route replace default via $Ct onlink protocol kernel dev $link table $table
rule add protocol kernel pref 1000 table main suppress_prefixlength 0 suppress_ifgroup 1000
${Au:+rule add protocol kernel pref 1002 to $Bp table main
rule add protocol kernel pref 1003 table $table}"
U "$@"
}
U() {
for address; do
REPLY=$(ip "$As" -batch - 2>&1 <<<"address show dev $link to $address
route get $At from $address
${Au:+route get $At}") &&[[ $REPLY == *inet* && ${REPLY//"dev $link table $table "/} != *' dev '* ]] || return
done
}
K() {
local name=$1 table=$((1000 + $3)) link ipv4s ipv6s subnet address Au=
Av='its link or its metadata did not appear'
Al "$2" || return
IFS='|' read -r _ ipv4s ipv6s subnet _ <<<"${Aq[$2]}"
for address in ${ADDRESSES[$2]:-}; do
[[ ${W[$name]:-} || "$ipv4s $ipv6s " == *"${address##*:} "* ]] || return
done
[[ $name != - ]] || read -r Cu <"/sys/class/net/$link/mtu"
[[ $name != "$EGRESS_INTERFACE" ]] || Au=true
Av="$link did not take its addresses and routes (see $J/ip)"
echo 2 >"/proc/sys/net/ipv4/conf/$link/rp_filter"
address=${subnet%/*}
T -4 "${address%.*}.$((${address##*.} + 1))" $ipv4s && T -6 fe80:ec2::1 $ipv6s &&W[$name]=$link Ap[$name]=$ipv4s${ipv6s:+ $ipv6s}
}
L() {
[[ $Ar ]] || { metadata mac && metadata "network/interfaces/macs/$REPLY/interface-id" && Ar=$REPLY; } &&K - "$Ar" 0
}
V() {
local A name id index
[[ ${W[-]:-} ]] || A "${1:-120}" L ||fail metadata 'it does not answer' 'let root reach it'
for A in "${INTERFACES[@]}"; do
read -r name id index _ <<<"$A"
A "${1:-120}" K "$name" "$id" "$index" ||fail "$name ($id)" "$Av" 'check that it is attached, and read dmesg'
done
}
W() {
local A name id index K=0
L || true
for A in "${INTERFACES[@]}"; do
read -r name id index _ <<<"$A"
K "$name" "$id" "$index" || { log "$name ($id): $Av" && K=1; }
done
return $K
}
declare -A O Br
X() {
local path serial device=xvd${3: -1}
for path in /sys/block/nvme*/device/serial; do
read -r serial <"$path" && [[ $serial == "${2/-/}" ]] && device=${path:11:-14}
done
[[ -e /sys/block/$device && -b /dev/$device ]] && O[$1]=/dev/$device
}
Am() {
local Bs
for Bs in 0 131071K; do
REPLY=$(blkid -pO $Bs "$1" 2>&1)
[[ $? == 2 && ! $REPLY ]] || return
done
[[ $(wipefs "$1" 2>&1 && head -c 1M "$1" | wc -c) == 1048576 ]]
}
Y() {
findmnt -S "${O[$1]}" -M "$2" >/dev/null
}
An() {
local volume="$1 ($2)" device=${O[$1]} filesystem=$4 F=$5 Aw=$6 Bt=$7 found
if ! Y "$1" "$F"; then
if Am "$device"; then
log "$volume is blank; formatting it as $filesystem"
"mkfs.$filesystem" -q "$device" || fail "$volume" "mkfs.$filesystem failed" 'install it in the prepare script'
fi
found=$(blkid -p -o value -s TYPE -s PTTYPE "$device")
[[ $found == "$filesystem" ]] ||fail "$volume" "it is neither blank nor $filesystem (found: ${found:-nothing readable})" 'check filesystem in the spec, or repair it'
mkdir -p "$F"
chattr +i "$F" 2>/dev/null
mount -t "$filesystem" -o "$Bt" "$device" "$F" ||fail "$volume" 'mount failed' 'check mountOptions, and read dmesg'
restorecon "$F" 2>/dev/null
fi
[[ $Aw == root:root || ,$Bt, == *,ro,* ]] || chown "$Aw" "$F" ||fail "$volume" "cannot give it to $Aw" 'create the user in the prepare script'
}
Z() {
local name=$1 device=${O[$1]} filesystem=$4 F=$5 Ax
read -r Ax <"/sys/block/${device##*/}/size" || return
[[ $Ax != "${Br[$name]:-}" ]] || return 0
Br[$name]=$Ax
REPLY=$(if [[ $filesystem == xfs ]]; then xfs_growfs "$F"; else resize2fs "$device"; fi 2>&1) ||log "could not grow $name: $REPLY"
}
Aa() {
local A volume
for A in "${VOLUMES[@]}"; do
read -ra volume <<<"$A"
A "${1:-120}" X "${volume[@]}" ||fail "${volume[0]} (${volume[1]})" 'its device did not appear' 'check that it is attached, and read dmesg'
[[ ${volume[4]} == - ]] || { An "${volume[@]}" && Z "${volume[@]}"; }
done
}
Ab() {
local A volume
for A in "${VOLUMES[@]}"; do
read -ra volume <<<"$A"
X "${volume[@]}" &&{ [[ ${volume[4]} == - ]] || { Y "${volume[0]}" "${volume[4]}" && Z "${volume[@]}"; }; } &&continue
log "${volume[0]} (${volume[1]}) is gone or not mounted"
return 1
done
}
Ao() {
local index F K=0
for ((index = ${#VOLUMES[@]}; index--; )); do
read -r _ _ _ _ F _ <<<"${VOLUMES[index]}"
[[ $F == - ]] || ! mountpoint -q "$F" || umount "$F" || K=1
done
return $K
}
Bu=
Ae=0
Ap() {
local A Ay
: >"$E/environment"
for A in "${FILES[@]}"; do
Ay=$E/${A% *}
base64 -d <<<"${A#* }" >"$Ay"
chmod 700 "$Ay"
done
}
Aq() {
local A name key addresses=${Ap[${INTERFACES%% *}]:-}
printf "BERTH_%s='%s'\n" GROUP "$GROUP" SERVER "$SERVER" PEERS "${PEERS:-}" ADDRESS "${addresses%% *}"
for A in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
name=${A%% *}
key=${name//-/_}
if [[ $A == "$name vol-"* ]]; then
echo "BERTH_${key^^}_DEVICE='${O[$name]:-}'"
else
addresses=${Ap[$name]:-}
printf "BERTH_${key^^}_%s='%s'\n" ADDRESS "${addresses%% *}" ADDRESSES "$addresses" LINK "${W[$name]:-}"
fi
done
echo "$(<"$E/environment")"
}
M() {
local text
text=$(Aq)
[[ $text != "$Bu" ]] || return 0
echo "$text" >/etc/berth/.environment
mv /etc/berth/{.,}environment
Bu=$text
}
N() {
local script=$E/$1 start
[[ -e $script ]] || return 0
read -rn 2 start <"$script" || true
[[ $start == '#!' ]] || script="bash -e $script"
flock -o "$E/$1" timeout -k 5 "$2" bash -ac "unset NOTIFY_SOCKET; . /etc/berth/environment; exec $script" &
wait $!
}
Ac() {
[[ ! -e $3 ]] || return 0
step "$1"
M
N "$1" "$2" ||fail "the $1 script" "it exited with $? (124 is a timeout)" 'read the output above'
: >"$3"
}
prepare() {
Ac prepare "$LAUNCH_TIMEOUT" "$E/prepared"
}
Ad() {
M
systemd-notify --ready || true
: >"$J/start"
Ac start "$HEALTH_TIMEOUT" "$J/started"
Ae=$SECONDS
}
Ar() {
[[ -e $J/start ]] || return 0
N stop 60 || log "the stop script exited with $?"
rm -f "$J"/start{,ed}
}
check() {
[[ ! -e $E/$1-check ]] || (N "$1-check" 10) &>"$J/$1"
}
Ae() {
step health
A "$HEALTH_TIMEOUT" check health ||fail 'the health check' "it did not pass in $HEALTH_TIMEOUT s ($(tail -n 3 "$J/health"))" 'repair the service, or raise rollout.healthTimeoutSeconds'
Ae=$SECONDS
}
As() {
check health && Ae=$SECONDS
((SECONDS - Ae > HEALTH_TIMEOUT))
}
X='' S='' Az=0
Af=(AWS 'it did not answer' 'apply again')
blocked() {
[[ ${Af[*]} == "$*" ]] || log "waiting for $1: $2"
Af=("$@")
return 1
}
identify() {
metadata '{instance-id,placement/region,services/domain}' -w ' ' && read -r C Bv X <<<"$REPLY"
[[ $X ]] || blocked 'instance metadata' 'it did not answer' 'enable it'
}
At() {
local value='[": ]+([^"]+)'
((SECONDS >= Az)) || return 0
metadata iam/security-credentials/ && metadata "iam/security-credentials/$REPLY" &&[[ $REPLY =~ KeyId$value.*AccessKey$value.*\"Token$value ]] ||blocked 'instance metadata' 'it has no credentials' 'check the instance profile' || return
printf -v Cv 'user="%s:%s"\nheader="X-Amz-Security-Token: %s"' "${BASH_REMATCH[@]:1}"
Az=$((SECONDS + 240))
}
aws() {
local Ag=AWS_ENDPOINT_URL_$2 field Bw=() next=() Y='' Bx=0
Ag=${!Ag:-${AWS_ENDPOINT_URL:-https://$1.$Bv.$X}}
for field in "Version=$3" "Action=$4" "${@:5}"; do
Bw+=(--data-urlencode "$field")
done
S=
while ((Bx < 4)) && At; do
REPLY=$(echo "$Cv" | curl -qsSK - -m 15 --connect-timeout 3 -w '\n%{http_code}' --aws-sigv4 "aws:amz:$Bv:$1" "${Bw[@]}" "${next[@]}" "${Ag%/}/" 2>&1) && [[ $REPLY == *200 ]] && {
Y+=$REPLY
[[ $REPLY =~ extToken\>([^<]+)\</ ]] || { REPLY=$Y && return; }
next=(--data-urlencode "NextToken=${BASH_REMATCH[1]}")
continue
}
if [[ $REPLY =~ Code\>([^<]*).*\<Message\>([^<$'\n']{0,200}) ]]; then
S="${BASH_REMATCH[1]}: ${BASH_REMATCH[2]}"
blocked "$4" "$S" 'read docs/troubleshooting.md'
else
blocked "$Ag" "${REPLY%%$'\n'*}" 'give this instance a route to AWS'
fi
[[ $REPLY != *4?? || $S =~ Throttl|Expired ]] || return
Az=0
nap "$((Bx++ / 2)).$RANDOM"
done
return 1
}
Z='' Ah='' Ai='' Aj=''
declare -A M Ba By IPV6_ADDRESSES Bb Bz Ca Bc Bd
declare -A T Ak P Cb Q Aa Cc Be Bf Cd Ce
declare -A R L Bg U Bh=([none]=terminated)
declare -A H
ec2() {
aws ec2 EC2 2016-11-15 "$@"
}
autoscaling() {
aws autoscaling AUTO_SCALING 2011-01-01 "$@"
}
load() {
local name id value
Bi=
while read -r name id value; do
local -n array=$name
array[$id]=$value
[[ $name != "${3%=*}" ]] || Bi+=" $id"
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
F() {
local id
describe NetworkInterfaces networkInterfaceSet/item networkInterfaceId M=attachment/instanceId Ba=attachment/deleteOnTermination By=attachment/attachmentId N=macAddress Bb=privateIpAddress ADDRESSES=privateIpAddressesSet/item/privateIpAddress Bz=association/publicIp IPV6_ADDRESSES=ipv6AddressesSet/item/ipv6Address Bd=tagSet/item/value Ca=@berth:peer Bc=@berth:retired || return
Z=$Bi
for id in $Z; do
ADDRESSES[$id]+=" ${IPV6_ADDRESSES[$id]}"
done
}
Af() {
[[ ! ${VOLUMES[*]} ]] || describe Volumes volumeSet/item volumeId M=attachmentSet/item/instanceId Ba=attachmentSet/item/deleteOnTermination
}
E() {
local B id Y=''
for B in $Aj; do
autoscaling DescribeAutoScalingGroups "AutoScalingGroupNames.member.1=$B" || return
Y+=$REPLY
done
autoscaling DescribeAutoScalingGroups Filters.member.1.{Name=tag:berth:group,Values.member.1="$GROUP"} || return
REPLY+=$Y
load Instances/member InstanceId L=LifecycleState Bg=HealthStatus
load AutoScalingGroups/member AutoScalingGroupName T=DesiredCapacity P=CreatedTime Ak=Instances/member/InstanceId H=@berth:server Be=@berth:revision Cd=@berth:rollback Bf=@berth:max-unavailable Ce=@berth:take-over-from Q=@berth:state:proven Aa=@berth:state:claim Cc=@berth:state:lock Cb=@berth:state:revived
Ah=$Bi Ai=''
for B in $Ah; do
P[$B]=${Cb[$B]:-${P[$B]}}
[[ " $Aj " != *" $B "* ]] || H[$B]=$SERVER Q[$B]=foreign P[$B]=0
[[ ${H[$B]} != "$SERVER" ]] || Ai+=" $B"
for id in ${Ak[$B]}; do
R[$id]=$B H[$id]=${H[$B]}
done
done
D=${R[$C]:-}
[[ $D ]] || blocked "$C" "no Auto Scaling group of $GROUP has it" 'apply again' || return
Aj=${Ce[$D]}
}
survey() {
E && F && Af &&describe Instances instancesSet/item instanceId Bh=instanceState/name U=launchTime
}
B() {
[[ ${Bh[$1]:-} =~ shutting|terminated || ${T[${R[$1]:-none}]:-} == 0 ||${L[$1]:-}${Bg[$1]:-} =~ Terminat|Unhealthy ]]
}
O() {
[[ ${Bh[$1]:-running}${L[$1]:-InService}${Bg[$1]:-Healthy} =~ running(InService|Terminating:Wait)Healthy ]]
}
G() {
O "$1" && ! B "$1"
}
P() {
[[ ${P[$1]:-Z}$1 < ${P[$2]}$2 ]]
}
Ag() {
P "${R[$1]:-none}" "$D" ||[[ ${R[$1]:-} == "$D" && ${U[$1]:-Z}$1 < ${U[$C]}$C ]]
}
Au() {
[[ ${H[$1]:-} == "$SERVER" ]] && { B "$1" || Ag "$1"; }
}
Al=
Q() {
autoscaling CreateOrUpdateTags Tags.member.1.{ResourceId="$D",ResourceType=auto-scaling-group,Key="berth:state:$1",Value="$2",PropagateAtLaunch=false}
}
Av() {
local id=${Aa[$1]:-none}
id=${id% *}
[ "${Cc[$1]:-0}" -gt "$EPOCHSECONDS" ] ||{ [[ ${L[$id]:-} == Pending* && ${Ak[$1]} == *$id* ]] && ! B "$id"; }
}
Aw() {
local id up='' Cf=$Ah
for id in $Z; do
[[ ${Bc[$id]} ]] || G "${M[$id]:-none}" && up+=" ${H[$id]} "
done
[[ ${U[$I]:-} ]] || Cf+=$Z
for id in $Cf; do
[[ $up == *" ${H[$id]} "* ]] && ! Av "$id" || down[${H[$id]:-$SERVER}]=true
done
unset 'down[$SERVER]'
}
Ax() {
local B name
for B in $Ai; do
[[ ${Q[$B]} && ${Be[$B]} == "${Be[$D]}" && $B != "${R[$I]}" ]] || continue
for name in "${!down[@]}"; do
restore "$name"
done
done
}
claim() {
local -A down=()
Aw
if [[ ${Bf[$D]} != all ]] && [ ${#down[@]} -ge "${Bf[$D]:-1}" ]; then
[[ ! $Al && ${Aa[$D]} != "$C"* ]] || Q claim none
Al=
Ax
nap "$((RANDOM % 3)).$RANDOM"
blocked rollout.maxUnavailable "down or being replaced: ${!down[*]}" 'run berth roll, which mends those first'
elif [[ ${Aa[$D]} != "${Al:=$C $RANDOM}" ]]; then
Q claim "$Al" && nap 1
return 1
fi
}
C() {
local A Ab Am name eni id
for A in "${TARGETS[@]}"; do
read -r Ab Am name <<<"$A"
eni=${Bj[$name]:-none}
id=${Bb[$eni]:-$1}
"${@:2}" || [[ $S =~ NotFound|Denied && ${Bd[*]} != *$Ab* ]] || return
done
}
elb() {
aws elasticloadbalancing ELASTIC_LOAD_BALANCING_V2 2015-12-01 "$1" "TargetGroupArn=$Ab" Targets.member.1.{Id="$id",Port="$Am"}
}
H() {
elb DescribeTargetHealth && [[ $REPLY =~ State\>([^<]*) ]] || return
[[ ${BASH_REMATCH[1]} == "$1" ]] && return
nap 1
blocked "target $id:$Am" "it is ${BASH_REMATCH[1]}" "check the security groups and the health check of $Ab"
}
R() {
[[ ${Bd[$eni]:-} == *"$Ab $Am "* ]] && ! grep -qs "${N[$eni]}" /sys/class/net/*/address
}
withdraw() {
R && return
elb DeregisterTargets
local K=$?
! R || A 60 elb RegisterTargets
return $K
}
Ay() {
R || H unused
}
Az() {
E && I && C "$I" H unused
}
drain() {
[[ ${TARGETS[*]} ]] && O "$I" || return 0
step drain
! C "$I" H healthy || : >"$E/balanced"
await C "$I" elb DeregisterTargets
A "$(D "$DRAIN_SECONDS")" Az || true
}
An=$((EPOCHSECONDS + LAUNCH_TIMEOUT))
Cg=
D() {
local Bk=$((An - EPOCHSECONDS))
echo $((Bk < 1 ? 1 : Bk < $1 ? Bk : $1))
}
await() {
A $((An - EPOCHSECONDS)) "$@" || fail "${Af[@]}"
}
Ah() {
((EPOCHSECONDS + $1 < An)) ||fail "$D" 'it is too late to take over' 'apply again, or raise rollout.launchTimeoutSeconds'
}
Ba() {
survey && [[ ${U[$C]:-} ]] || return
local start=${P[$D]}
[[ ! ${Q[$D]} ]] || start=${U[$C]}
An=$(($(date -d "$start" +%s) + LAUNCH_TIMEOUT * 19 / 20))
}
I() {
! B "$C" || fail "$C" "$D has let it go" 'none if the replacement works'
}
S() {
local id G
I=none
for id in $Ch "${Bj[@]}"; do
[[ ${H[$id]:-} ]] || blocked "$id" 'it is gone, or has lost its tags' 'apply again' || return
G=${M[$id]:-$C}
[[ $G != "$C" ]] || continue
Au "$G" ||blocked "$id" "it is held by $G, which is not a predecessor" 'detach it, or name its group in takeOverFrom' ||return
[[ ${Ba[$id]} != true ]] ||blocked "$id" "it would be deleted with $G" 'clear DeleteOnTermination' || return
I=$G
done
}
decide() {
local A name id Ci
survey && I && S || return
for A in "${INTERFACES[@]}"; do
read -r _ id _ Ci <<<"$A"
[[ $Ci != public || ${Bz[$id]} ]] || blocked "$id" 'it has no Elastic IP' 'apply again' || return
done
for name in $Aj; do
[[ ${T[$name]:-0} == [01] ]] || fail "$name" 'it has several servers' 'name only groups of one in takeOverFrom'
done
! G "$I" || { claim && : >"$E/replacing"; }
}
scale() {
local Cj=(SetDesiredCapacity)
[[ ${Q[$1]} != foreign ]] || Cj=(UpdateAutoScalingGroup MinSize=0)
autoscaling "${Cj[@]}" "AutoScalingGroupName=$1" "DesiredCapacity=$2" && T[$1]=$2 && log "scaled $1 to $2"
}
fence() {
local B id
E && I || return
S || { survey; return 1; }
for B in $Ai; do
[[ ${T[$B]} == 0 ]] || ! P "$B" "$D" || scale "$B" 0 || return
done
for id in ${Ak[$D]}; do
! Ag "$id" || B "$id" ||autoscaling TerminateInstanceInAutoScalingGroup "InstanceId=$id" ShouldDecrementDesiredCapacity=false || return
done
}
J() {
local name=terminate
[[ ${L[$1]:-} == *Wait ]] || return
[[ ${L[$1]} != Pending* ]] || name=launch
autoscaling CompleteLifecycleAction "AutoScalingGroupName=${R[$1]}" "InstanceId=$1" "LifecycleHookName=berth-$name" "LifecycleActionResult=$2"
}
attach() {
ec2 "Attach$1" "$1Id=$2" "InstanceId=$C" "${@:3}" && log "attached $2" && return
[[ ! $S =~ AttachmentLimit|Combination|Zone|Key ]] || fail "$2" "${Af[@]:1}"
return 1
}
Bb() {
local G=${M[$1]}
if [[ $G ]]; then
O "$G" && ((SECONDS < Cw)) || { fence && J "$G" ABANDON; }
blocked "$1" "$G may still write to it" 'stop that instance by force'
else
fence && attach Volume "$1" "Device=$2"
fi
}
Bc() {
local G=${M[$1]} id=${By[$1]}
if [[ $G ]]; then
[[ $Cg == *$id* ]] || { fence && ec2 DetachNetworkInterface "AttachmentId=$id" Force=true && Cg+=$id; } &&blocked "$1" "$G has not released it" 'stop that instance by force'
else
fence && attach NetworkInterface "$1" "DeviceIndex=$2" NetworkCardIndex=0
fi
}
take() {
local A id Ac K=0
"$1" || return
for A in "${@:3}"; do
read -r _ id Ac _ <<<"$A"
[[ ${M[$id]} == "$C" ]] || "$2" "$id" "$Ac" || K=1
done
return $K
}
Bd() {
E && I || return
{ W && Ab; } ||blocked "server $SERVER" 'it lost an ENI or a volume' 'read the output above' || return
[[ ${L[$C]} =~ InService|Proceed ]] || { Q proven true && J "$C" CONTINUE; }
}
launch() {
Ah 0
L || true
LAUNCH_TIMEOUT=$(D "$LAUNCH_TIMEOUT") prepare
step decide
await decide
drain
step fence
! G "$I" || Ah $((LAUNCH_TIMEOUT / 10))
await fence
step take
Cw=$((SECONDS + 20))
await take Af Bb "${VOLUMES[@]}"
await take F Bc "${INTERFACES[@]}"
V "$(D 120)"
Aa "$(D 120)"
local HEALTH_TIMEOUT=$HEALTH_TIMEOUT
HEALTH_TIMEOUT=$(D "$HEALTH_TIMEOUT")
Ad
Ae
step prove
[[ ! -e $E/replacing ]] || A "$(D "$HEALTH_TIMEOUT")" check ready ||fail 'the ready check' "it did not pass ($(tail -n 3 "$J/ready"))" 'repair the cluster'
await C "$C" elb RegisterTargets
[[ ! -e $E/balanced ]] || await C "$C" H healthy
await Bd
}
Ch='' Ck=$SECONDS Cl=0
declare -A Bj
Ai() {
local id
for id in $Z; do
[[ ! ${Ca[$id]} || ${Bc[$id]} ]] || echo "${H[$id]}=${Bb[$id]}"
done | sort | xargs >"$E/peers"
PEERS=$(<"$E/peers")
}
boot() {
local A name id
for A in "${INTERFACES[@]}" "${VOLUMES[@]}"; do
read -r name id _ <<<"$A"
if [[ $id == vol-* ]]; then Ch+=" $id"; else Bj[$name]=$id; fi
done
step survey
await identify
if [[ ! -e $E/launched ]]; then
await Ba
Ai
[[ ${L[$C]} == InService ]] || launch
: >"$E/launched"
fi
step resume
PEERS=$(<"$E/peers")
Ak
V
Aa
Ad
Ae
}
Aj() {
metadata autoscaling/target-lifecycle-state && [[ $REPLY == Terminated ]]
}
Ak() {
! Aj || leave "$DRAIN_SECONDS"
}
Be() {
Aj && E && J "$C" CONTINUE
}
leave() {
local A name id filesystem F
set +e
trap - ERR EXIT
step leave
[[ ${TARGETS[*]} ]] && A 30 F && A 30 C "$C" withdraw &&A "$1" C "$C" Ay
release && for A in "${VOLUMES[@]}"; do
read -r name id _ filesystem F _ <<<"$A"
[[ ${O[$name]:-} && $F != - && ! -e /sys/fs/$filesystem/${O[$name]##*/} ]] &&ec2 DetachVolume "VolumeId=$id" "InstanceId=$C"
done
A 300 Be
exit 78
}
Bf() {
local A id Ac
survey || return
! B "$C" || leave 0
for A in "${INTERFACES[@]}"; do
read -r _ id Ac _ <<<"$A"
[[ ${M[$id]:-} ]] || attach NetworkInterface "$id" "DeviceIndex=$Ac" NetworkCardIndex=0
done
}
condemn() {
step replace
fail "server $SERVER" "$1" 'none if the replacement works'
}
tick() {
Ak
if ! Ab || As; then
release || true
condemn 'it lost a volume, or its health check keeps failing'
elif W; then
Ck=$SECONDS
announce healthy
! $METRIC || Bi
if ((SECONDS > Cl)); then
Cl=$((SECONDS + 60))
! F || Ai
M
fi
else
announce unhealthy
((SECONDS - Ck < HEALTH_TIMEOUT)) || condemn 'it lost an ENI'
Bf || true
fi
}
restore() {
local B Ao=
for B in $Ah; do
[[ ${H[$B]} == "$1" && $B != "$D" ]] || continue
[[ ${T[$B]} == 0 ]] || return 0
[[ ! ${Q[$B]} ]] || P "$B" "${Ao:-$B}" || Ao=$B
done
[[ ! $Ao ]] || scale "$Ao" 1
}
resign() {
[[ ${Q[$D]} ]] || B "$C" ||{ { [[ ${Cd[$D]} != true ]] || restore "$SERVER"; } && scale "$D" 0; }
}
Bg() {
survey || return
if [[ ${L[$C]} == Pending* ]]; then
[[ ${Aa[$D]} != i-* ]] || ! S || ! G "$I" ||C "$I" elb RegisterTargets
resign && J "$C" ABANDON
else
B "$C" ||autoscaling SetInstanceHealth "InstanceId=$C" HealthStatus=Unhealthy ShouldRespectGracePeriod=false
fi
}
Bh() {
[[ $X && $Ad != watch ]] && A 60 Bg && leave 0
}
Cm=0
Bi() {
((SECONDS >= Cm)) && { [[ $X ]] || identify; } || return 0
Cm=$((SECONDS + 30))
aws monitoring CLOUDWATCH 2010-08-01 PutMetricData Namespace=Berth MetricData.member.1.{MetricName=IdentityHeld,Value=1,Dimensions.member.{1.Name=Group,1.Value="$GROUP",2.Name=Server,2.Value="$SERVER"}} ||true
}
Bj() {
install -m 700 "$0" /usr/local/sbin/attach-eni
rm -rf "$E"
mkdir -p /etc/berth "$E" /var/lib/cloud/instance/berth
Ap
printf '%s\n' >/etc/systemd/system/attach-eni.service '[Unit]' {Wants,After}=network-online.target ConditionPathExists=/var/lib/cloud/instance/berth '[Service]' 'ExecStart=/usr/local/sbin/attach-eni run' Type=notify NotifyAccess=all User=root TimeoutStartSec=infinity Restart=on-failure RestartSec=5 RestartPreventExitStatus=78 KillMode=process StandardOutput=journal+console '[Install]' WantedBy=multi-user.target
systemctl enable attach-eni
systemctl restart --no-block attach-eni
}
release() {
Ar
Ao
}
Bk() {
mkdir -p "$J"
eval "$(
. "$E/environment"
for name in ${!AWS_ENDPOINT_URL@} ${!AWS_EC2_METADATA@} ${!BERTH_@}; do echo "export $name=${!name@Q}"; done
)"
trap 'trap - EXIT ERR; [[ $(systemctl is-system-running) != stopping ]] || { step stop; release; }; exit 0' TERM
trap '((BASH_SUBSHELL)) || fail attach-eni "line $LINENO exited with $?" "read the output above"' ERR
trap 'set +e; trap - ERR; announce failed; Bh' EXIT
announce starting
boot
step watch
while true; do
nap "${BERTH_WATCHDOG_SECONDS:-5}"
tick
done
}
if (($#)); then Bk; else Bj; fi

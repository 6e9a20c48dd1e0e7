# shellcheck shell=bash
# Which volumes have held data: those that an agent has tagged, and those from a snapshot.

# After a reboot AWS is not asked, but then this instance has mounted the volume before.
is_used() {
  local volume_id=$1
  [[ ${FLEET[$volume_id.used]-true}${FLEET[$volume_id.snapshot]-} ]]
}

record_use() {
  local volume_id=$1
  ec2 CreateTags "ResourceId.1=$volume_id" "Tag.1.Key=${PROTOCOL[tag.used]}" Tag.1.Value=true
}

# shellcheck shell=bash
# Reading instance metadata. The answer is in REPLY, since a subshell would lose the token.

# Tokens, keys and the region. They stay in memory, and never touch a command line.
declare -A SESSION=([token_expires]=0 [keys_expire]=0)

# Only for a subshell, which it replaces.
ask_metadata() {
  local path=$1 endpoint=${AWS_EC2_METADATA_SERVICE_ENDPOINT:-http://169.254.169.254}
  shift
  exec curl -sf -m 2 --noproxy '*' "$@" "${endpoint%/}/latest/$path"
}

# metadata PATH [CURL OPTION...]: reads a path under meta-data/, and fails if it is not there (yet).
# With braces in the path, curl reads several keys over one connection.
metadata() {
  local path=$1
  shift

  if ((SECONDS >= SESSION[token_expires])); then
    SESSION[token]=$(ask_metadata api/token -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 900') || return 1
    SESSION[token_expires]=$((SECONDS + 600))
  fi
  REPLY=$(ask_metadata "meta-data/$path" "$@" -H @- <<<"X-aws-ec2-metadata-token: ${SESSION[token]}")
}

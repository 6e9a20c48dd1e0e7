# yaml-language-server: $schema=../schema/spec.schema.json
# PostgreSQL: a primary and streaming replicas. Before a roll takes the primary down, it hands its role to a replica.
name: postgres
mode: autoscaling
instanceType: m6i.large

# NOTHING IS PROMOTED AFTER A CRASH. Writes stop until the primary has a new instance, which gets its volume and so every
# write that it acknowledged.
#
# A client names every server, and finds the primary by itself:
#   host=A,B dbname=app user=app sslmode=require channel_binding=require target_session_attrs=read-write connect_timeout=2
servers: [a, b]

# This server makes the database at the first deploy. Leave it as it is afterwards, since a change replaces the servers.
environment: { FOUNDER: a }

volumes:
  data:
    sizeGib: 100
    mountPoint: /var/lib/pgsql
    filesystem: xfs
    owner: postgres:postgres
    snapshots: { everyHours: 6, keep: 28 }

# No client is admitted until you name it here, as in { port: 5432, securityGroupId: "sg-0123456789abcdef0" }.
ingress:
  - { port: 5432, members: true, description: Replication }

# Make both before you deploy. A new value reaches the database within minutes.
#   aws secretsmanager create-secret --name postgres/app --secret-string "$(openssl rand -hex 24)"
#   aws secretsmanager create-secret --name postgres/replicator --secret-string "$(openssl rand -hex 24)"
secrets:
  /etc/postgres/app.password: { secretsManager: postgres/app, owner: postgres }
  /etc/postgres/replicator.password: { secretsManager: postgres/replicator, owner: postgres }

rollout:
  stopTimeoutSeconds: 600

prepare: dnf install -y postgresql17-server

# A plain apply changes these on each server in turn. A setting that PostgreSQL cannot take by a reload is refused in
# postgresql.conf. Put it in startup.conf, whose change restarts each server after a switchover.
files:
  /etc/postgres/postgresql.conf:
    onChange: reload
    content: |
      include 'startup.conf'
      work_mem = 16MB
      log_min_duration_statement = 1s
      # A replica that falls further behind takes a new copy at its next start.
      wal_keep_size = 8GB
      ssl = on
      ssl_cert_file = '/run/postgres/server.crt'
      ssl_key_file = '/run/postgres/server.key'
      # This names the other servers.
      include_if_exists '/run/postgres/peers.conf'
  /etc/postgres/startup.conf:
    onChange: restart
    content: |
      listen_addresses = '*'
      shared_buffers = 2GB
      max_connections = 200
      unix_socket_directories = '/run/postgres'
      hba_file = '/etc/postgres/pg_hba.conf'
  /etc/postgres/pg_hba.conf:
    onChange: reload
    content: |
      local    all                   postgres         peer
      hostssl  app                   app         all  scram-sha-256
      hostssl  postgres,replication  replicator  all  scram-sha-256

  /etc/postgres/roles.sql:
    content: |
      -- A statement that fails would be logged, with its password.
      SET log_min_error_statement = panic;
      SET log_min_duration_statement = -1;
      SELECT format('CREATE ROLE %I LOGIN', name) FROM unnest('{app,replicator}'::text[]) name
        WHERE to_regrole(name) IS NULL \gexec
      SELECT 'CREATE DATABASE app OWNER app' WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'app') \gexec
      GRANT EXECUTE ON FUNCTION pg_promote, pg_ls_waldir TO replicator;
      \set password `cat /etc/postgres/app.password`
      ALTER ROLE app PASSWORD :'password';
      \set password `cat /etc/postgres/replicator.password`
      ALTER ROLE replicator REPLICATION PASSWORD :'password';

  /etc/postgres/cluster.sh:
    content: |
      data=/var/lib/pgsql/data
      login='user=replicator passfile=/run/postgres/passfile sslmode=require channel_binding=require connect_timeout=3'
      # BERTH_PEERS is "a=10.0.0.5 b=10.0.1.7".
      others=$(for peer in $BERTH_PEERS; do [[ $peer == "$BERTH_SERVER="* ]] || echo "${peer#*=}"; done | paste -sd ,)
      to_primary="$login host=$others target_session_attrs=primary"
      cd /

      as_postgres() { setpriv --reuid postgres --regid postgres --init-groups env HOME=/ LC_ALL=C.UTF-8 "$@"; }
      ask() { as_postgres psql -XAtq -v ON_ERROR_STOP=1 "$1 dbname=postgres" "${@:2}"; }
      sql() { ask host=/run/postgres -c "$1"; }
      control() { as_postgres pg_controldata $data | sed -n "s/^$1: *//p"; }
      is_answering() { as_postgres pg_isready --host /run/postgres "$@"; }
      is_primary() { [[ $(sql 'SELECT pg_is_in_recovery()') == f ]]; }
      is_streaming() { [[ $(sql 'SELECT status FROM pg_stat_wal_receiver') == streaming ]]; }
      # within SECONDS COMMAND...
      within() {
        local end=$((SECONDS + $1))
        until "${@:2}"; do ((SECONDS < end)) && sleep 0.02 || return 1; done
      }

      write_passfile() {
        (umask 077 && { printf '*:*:*:replicator:' && sed 's/[\\:]/\\&/g' /etc/postgres/replicator.password; } >/run/postgres/passfile)
        chown postgres /run/postgres/passfile
      }
      set_passwords() { ask host=/run/postgres -f /etc/postgres/roles.sql; }
      # Succeeds if the list has changed.
      write_peers() {
        local line="primary_conninfo = '$to_primary application_name=$BERTH_SERVER'"
        ! grep -qsxF "$line" /run/postgres/peers.conf && echo "$line" >/run/postgres/peers.conf
      }

      # SIGINT is the fast shutdown, which first sends all that is written to the replicas.
      start_postgres() {
        systemd-run --quiet --unit postgres --collect --uid postgres -p Restart=on-failure -p KillMode=mixed \
          -p KillSignal=SIGINT -p TimeoutStopSec=infinity -p OOMScoreAdjust=-900 -p NoNewPrivileges=yes \
          -E PG_OOM_ADJUST_FILE=/proc/self/oom_score_adj \
          postgres -D $data --config-file=/etc/postgres/postgresql.conf
      }

      # The primary has to have the log from where this copy would go on.
      can_follow() {
        local oldest needed
        oldest=$(ask "$to_primary" -c "SELECT min(right(name, 16)) FROM pg_ls_waldir() WHERE length(name) = 24") || exit
        needed=$(control "Latest checkpoint's REDO WAL file")
        [[ -e $data/standby.signal && ! -e $data/retired && ! ${needed:8} < $oldest ]]
      }
      # What was there is set aside, and is yours to delete. A copy that is cut off never counts as data.
      make_data() {
        rm -rf $data.new
        as_postgres "$@" -D $data.new
        [[ $1 == initdb ]] || as_postgres touch $data.new/standby.signal
        [[ ! -e $data ]] || mv $data "$data.$EPOCHSECONDS"
        mv $data.new $data
        sync -f $data
      }

validate: |
  . /etc/postgres/cluster.sh
  log=$(as_postgres postgres -D /etc/postgres -C port 2>&1) || { grep -v 'skipping missing' <<<"$log"; exit 1; }
  test -s /etc/postgres/app.password -a -s /etc/postgres/replicator.password

start: |
  . /etc/postgres/cluster.sh
  install -d -o postgres /run/postgres
  write_passfile
  write_peers || true
  # A client cannot check this certificate. With channel_binding, the password proves the server instead.
  as_postgres openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 -subj "/CN=$BERTH_SERVER" \
    -keyout /run/postgres/server.key -out /run/postgres/server.crt 2>/dev/null

  if [[ $others ]] && system=$(ask "$to_primary" -c 'SELECT system_identifier FROM pg_control_system()' 2>/dev/null); then
    if [[ -e $data && $(control 'Database system identifier') != "$system" ]]; then
      echo "The primary holds another database than $data. Stop the one that is wrong, and move its data away."
      exit 1
    fi
    [[ -e $data ]] && can_follow || make_data pg_basebackup --checkpoint fast --dbname "$to_primary"
  elif [[ ! -e $data ]]; then
    # A founder that has lost its volume must not begin an empty database beside replicas of the real one.
    if [[ $BERTH_SERVER != "$FOUNDER" ]] || { [[ $others ]] && pg_isready --quiet --host "$others"; }; then
      echo 'There is no primary to copy from.'
      exit 1
    fi
    make_data initdb --data-checksums --encoding UTF8 --auth reject
  fi

  # A primary that comes from a snapshot must not write over what a replica still has.
  known=0/0
  for peer in ${others//,/ }; do
    [[ ${system-} ]] || known+=,$(ask "$login host=$peer" -c "SELECT coalesce(pg_last_wal_replay_lsn(), '0/0')" 2>/dev/null || echo 0/0)
  done

  start_postgres
  until is_answering --quiet; do
    [[ $(systemctl show postgres -P NRestarts -P LoadState | sort | xargs) == '0 loaded' ]]
    sleep $((SECONDS > 10)).1
  done
  is_primary || exit 0
  if [[ $(sql "SELECT pg_current_wal_lsn() < ANY ('{$known}')") == t ]]; then
    systemctl stop postgres
    echo 'A replica has later writes. Run SELECT pg_promote() on it to keep them, or retire it to give them up.'
    exit 1
  fi
  set_passwords

# A retired replica takes a new copy if it returns, since the primary may have gone back to a snapshot by then.
stop: |
  . /etc/postgres/cluster.sh
  ! systemctl is-active --quiet postgres || systemctl stop postgres
  [[ $BERTH_REASON != retirement || ! -e $data/standby.signal ]] || touch $data/retired

reload: |
  . /etc/postgres/cluster.sh
  write_passfile
  if is_primary; then set_passwords; fi
  faults=$(sql "SELECT concat_ws(': ', name, error) FROM pg_file_settings WHERE error IS NOT NULL
    UNION SELECT 'pg_hba.conf: ' || error FROM pg_hba_file_rules WHERE error IS NOT NULL")
  [[ ! $faults ]] || { echo "$faults"; exit 1; }
  sql 'SELECT pg_reload_conf()' >/dev/null

stepDown: |
  . /etc/postgres/cluster.sh
  [[ $others ]] && is_primary || exit 0
  # A replica that is new already will not have to hand the role on.
  heir=$(sql "SELECT application_name FROM pg_stat_replication WHERE state = 'streaming'
    AND strpos(' $BERTH_PEERS', ' ' || application_name || '=') > 0 AND pg_current_wal_lsn() - replay_lsn < 64 * 1024 ^ 2
    ORDER BY strpos(' $BERTH_NEW_PEERS ', ' ' || application_name || ' ') = 0, replay_lsn DESC, application_name LIMIT 1")
  [[ $heir ]] || { echo 'No replica is streaming and up to date.'; exit 1; }
  address=" $BERTH_PEERS" address=${address#* "$heir="}
  heir_says() { [[ $(ask "$login host=${address%% *}" -c "SELECT $1") == t ]]; }
  # Until the heir is told to take over, any failure leaves this server the primary.
  heir_says 'pg_is_in_recovery()'
  # This leaves the shutdown little to write.
  sql CHECKPOINT
  trap start_postgres EXIT
  trap exit TERM
  systemctl stop postgres
  [[ $(control 'Database cluster state') == 'shut down' ]]
  within 10 heir_says "pg_last_wal_replay_lsn() > '$(control 'Latest checkpoint location')'"

  # From here on it is a replica, so that there are never two primaries.
  as_postgres touch $data/standby.signal
  sync $data
  within 20 heir_says 'CASE WHEN pg_is_in_recovery() THEN pg_promote(true, 10) ELSE true END' ||
    { echo "$heir has not taken over, and there may be no primary. Run SELECT pg_promote() on it."; exit 1; }
  trap - EXIT
  start_postgres
  within 20 is_streaming 2>/dev/null || true

# The first asks only whether this server answers. The second paces a roll, and keeps the list of peers current.
healthCheck:
  command: . /etc/postgres/cluster.sh && is_answering
readyCheck:
  command: |
    . /etc/postgres/cluster.sh
    if write_peers; then sql 'SELECT pg_reload_conf()' >/dev/null; fi
    is_primary || is_streaming || { echo 'This replica does not stream from a primary.'; exit 1; }

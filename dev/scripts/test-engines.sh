#!/usr/bin/env bash
# Tests the adapters that need a real server or tool: contrib/river on PostgreSQL, contrib/temporal
# on Temporal's dev server, and contrib/prometheus with promtool and the reference OpenMetrics parser.
# It starts both servers on free loopback ports and stops them again. Its arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Debian keeps PostgreSQL's server programs off PATH.
if ! command -v initdb >/dev/null && command -v pg_config >/dev/null; then
	PATH=$PATH:$(pg_config --bindir)
fi

need() {
	command -v "$1" >/dev/null && return
	echo "test-engines: $1 is not on PATH: install $2" >&2
	exit 1
}
need initdb "PostgreSQL (Debian or conda-forge: postgresql)"
need pg_ctl "PostgreSQL (Debian or conda-forge: postgresql)"
need temporal "the Temporal CLI (conda-forge: temporalio-cli)"
need promtool "Prometheus (Debian: prometheus)"
export STUCKDUMP_TEST_PYTHON=${STUCKDUMP_TEST_PYTHON:-python3}
if ! "$STUCKDUMP_TEST_PYTHON" -c 'import prometheus_client'; then
	echo "test-engines: install Python's Prometheus client (Debian: python3-prometheus-client)" >&2
	exit 1
fi

work=$(mktemp -d)
temporal_pid=

# PostgreSQL refuses to run as root.
as_database_owner() {
	if [ "$(id -u)" = 0 ]; then
		(cd "$work" && runuser -u nobody -- "$@")
	else
		"$@"
	fi
}

stop_servers() {
	if [ -n "$temporal_pid" ]; then
		kill "$temporal_pid" 2>/dev/null || true
		wait "$temporal_pid" 2>/dev/null || true
	fi
	if [ -f "$work/postgres/data/postmaster.pid" ]; then
		as_database_owner "$(command -v pg_ctl)" stop --silent --pgdata "$work/postgres/data" --mode immediate || true
	fi
	rm -rf "$work"
}
trap stop_servers EXIT
trap 'exit 130' INT TERM

fail_with_log() {
	echo "test-engines: $1 did not start; its log ends:" >&2
	tail -n 20 "$2" >&2
	exit 1
}

free_port() {
	"$STUCKDUMP_TEST_PYTHON" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

start_postgres() {
	local dir=$work/postgres log=$work/postgres.log port password
	port=$(free_port)
	# Other users of this machine can reach the port too.
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	mkdir -m 700 "$dir"
	echo "$password" >"$dir/password"
	if [ "$(id -u)" = 0 ]; then
		chmod 711 "$work"
		chown -R nobody "$dir"
	fi
	{
		as_database_owner "$(command -v initdb)" --pgdata "$dir/data" --username river --pwfile "$dir/password" \
			--auth scram-sha-256 --encoding UTF8 --no-locale --no-sync &&
			as_database_owner "$(command -v pg_ctl)" start --wait --pgdata "$dir/data" \
				--options "-h 127.0.0.1 -p $port -c unix_socket_directories= -c fsync=off"
	} >"$log" 2>&1 || fail_with_log PostgreSQL "$log"
	export STUCKDUMP_TEST_POSTGRES="postgres://river:$password@127.0.0.1:$port/postgres?sslmode=disable"
}

start_temporal() {
	local log=$work/temporal.log port
	port=$(free_port)
	temporal server start-dev --headless --ip 127.0.0.1 --port "$port" >"$log" 2>&1 &
	temporal_pid=$!
	export STUCKDUMP_TEST_TEMPORAL=127.0.0.1:$port
	for _ in $(seq 120); do
		temporal operator namespace describe --namespace default --address "$STUCKDUMP_TEST_TEMPORAL" >/dev/null 2>&1 && return
		kill -0 "$temporal_pid" 2>/dev/null || break
		sleep 0.5
	done
	fail_with_log Temporal "$log"
}

promtool check rules contrib/prometheus/alerts.yml
promtool test rules contrib/prometheus/testdata/alerts_test.yml
go test -C contrib/prometheus -count=1 -run OpenMetrics "$@" ./...

start_postgres
go test -C contrib/river -count=1 "$@" ./...

start_temporal
go test -C contrib/temporal -count=1 "$@" ./...

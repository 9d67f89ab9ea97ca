package rules

import "github.com/stuckdump/stuckdump/diagnose"

// A Fix is the one change that ends a hang.
type Fix struct {
	Change string
	// Limits is set if the change only bounds the wait, so that it is no news to a call with a timeout.
	Limits bool
	// Ignores names the settings that look as if they would end the wait, and do not.
	Ignores string
	// General is set if it is that of a general rule, which knows nothing of the library.
	General bool
}

// limit is a fix that gives a wait a timeout.
func limit(change, ignores string) Fix { return Fix{Change: change, Limits: true, Ignores: ignores} }

// repair is a fix that removes a wait's cause.
func repair(change string) Fix { return Fix{Change: change} }

// onlyLimit is a fix that holds even for a call that has a timeout: it names the setting of that
// very timeout, or one that no other can stand in for.
func onlyLimit(change, ignores string) Fix { return Fix{Change: change, Ignores: ignores} }

// withContext has the calls that take no context although their library honours one, and what to use instead.
var withContext = func() map[string]string {
	calls := map[string]string{
		"net.Dial": "net.Dialer.DialContext", "net.DialTimeout": "net.Dialer.DialContext", "net.(*Dialer).Dial": "DialContext",
		"net.LookupHost": "net.Resolver.LookupHost", "net.LookupIP": "net.Resolver.LookupIP",
		"crypto/tls.Dial": "tls.Dialer.DialContext", "crypto/tls.DialWithDialer": "tls.Dialer.DialContext",
		"database/sql.(*DB).Begin": "BeginTx",
	}
	for _, name := range []string{"Get", "Head", "Post", "PostForm"} {
		calls["net/http."+name], calls["net/http.(*Client)."+name] = "http.NewRequestWithContext", "http.NewRequestWithContext"
	}
	for _, name := range []string{"Query", "QueryRow", "Exec", "Prepare", "Ping"} {
		calls["database/sql.(*DB)."+name], calls["database/sql.(*Stmt)."+name] = name+"Context", name+"Context"
	}
	return calls
}()

// WithContext returns what to call in place of a function that takes no context, and otherwise nothing.
func WithContext(function string) string { return withContext[function] }

// Lookups have, for a protocol, the command that shows the server's side of the connection from a client's port.
var Lookups = map[diagnose.Protocol]string{
	diagnose.Postgres: "SELECT pid, state, wait_event, pg_blocking_pids(pid) FROM pg_stat_activity WHERE client_port = %s",
	diagnose.MySQL: "SELECT id, state, blocking_pid FROM information_schema.processlist " +
		"LEFT JOIN sys.innodb_lock_waits ON waiting_pid = id WHERE host LIKE '%%:%s'",
	diagnose.MongoDB: "db.currentOp({client: /:%s$/})",
}

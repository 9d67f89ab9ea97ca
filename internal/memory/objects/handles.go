package objects

import (
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
)

// A handle is a library's struct for a connection or a call. Each of its paths is a list of fields.
type handle struct {
	// typeName is the struct's, and functions are the starts of the names of those that have one in their frames.
	typeName  string
	functions []string
	// proof leads to an interface or a pointer that is never nil, which tells the struct from others of its size.
	proof []string
	// conn leads to a net.Conn, address to the host:port that was dialled, and proxy to a URL.
	conn, address, proxy []string
	// host leads to the host that a request is for.
	host []string
	// streams leads to a map of the calls that share the connection.
	streams []string
	// context leads to the one that the call listens to, or to the function that cancels that.
	context []string
	// helper leads to a channel that the library's own goroutine for the call is parked on.
	helper []string
}

var handles = []handle{
	{
		typeName: "crypto/tls.Conn", functions: []string{"crypto/tls.(*Conn)."},
		proof: path("conn"), conn: []string{},
	},
	{
		typeName: "net/http.persistConn", functions: []string{"net/http.(*persistConn).", "net/http.persistConnWriter."},
		proof: path("conn"), conn: path("conn"), address: path("cacheKey.addr"), proxy: path("cacheKey.proxy"), helper: path("closech"),
	},
	{
		typeName: "net/http.wantConn", functions: []string{"net/http.(*Transport).getConn", "net/http.(*Transport).dialConnFor"},
		proof: path("ctx"), address: path("key.addr"), proxy: path("key.proxy"),
	},
	{
		typeName: "net/http.Request", functions: []string{"net/http.(*Transport).roundTrip"},
		proof: path("ctx"), host: path("URL.Host"),
	},
	{
		typeName: "database/sql.Rows", functions: []string{"database/sql.(*Rows)."},
		proof: path("rowsi"), context: path("cancel"),
	},
	{
		typeName: "database/sql.Tx", functions: []string{"database/sql.(*Tx).Commit"},
		proof: path("txi"), context: path("ctx"),
	},
	{
		typeName: "os/exec.Cmd", functions: []string{"os/exec.(*Cmd)."},
		proof: path("Process"), context: path("ctx"),
	},
	{
		typeName: "github.com/jackc/pgx/v5/pgconn.PgConn", functions: []string{"github.com/jackc/pgx/v5/pgconn.(*"},
		proof: path("conn"), conn: path("conn"), context: path("contextWatcher.stop"),
	},
	{
		typeName: "google.golang.org/grpc.clientStream", functions: []string{"google.golang.org/grpc.(*clientStream)."},
		proof: path("ctx"), context: path("ctx"),
	},
	http2Stream("net/http", "http2", "clientStream", ""),
	http2Stream("net/http/internal/http2", "", "ClientRequest", "stream."),
	http2Stream("golang.org/x/net/http2", "", "clientStream", ""),
	{
		typeName: "google.golang.org/grpc/internal/transport.ClientStream", functions: []string{"google.golang.org/grpc/internal/transport.(*ClientStream)."},
		proof: path("ct.conn"), conn: path("ct.conn"), address: path("ct.address.ServerName"), streams: path("ct.activeStreams"), context: path("Stream.ctx"),
	},
}

// http2Stream is for one of the copies of the HTTP/2 client, whose names may have a prefix.
// The stream is at a path in the named type.
func http2Stream(pkg, prefix, typeName, stream string) handle {
	return handle{
		typeName: pkg + "." + prefix + typeName,
		functions: []string{
			pkg + ".(*" + prefix + "ClientConn).roundTrip", pkg + ".(*" + prefix + "ClientConn).RoundTrip",
			pkg + ".(*" + prefix + "clientStream).", pkg + "." + prefix + "transportResponseBody.",
		},
		proof: path(stream + "cc.tconn"), conn: path(stream + "cc.tconn"), streams: path(stream + "cc.streams"),
		context: path(stream + "ctx"), helper: path(stream + "abort"),
	}
}

func path(fields string) []string { return strings.Split(fields, ".") }

// A handleFrame is a frame that may have a handle.
type handleFrame struct {
	*handle
	frame int
}

func findHandles(frames []proc.Frame) []handleFrame {
	var found []handleFrame
	for i := range frames {
		for c := range handles {
			if handles[c].isIn(&frames[i]) {
				found = append(found, handleFrame{&handles[c], i})
			}
		}
	}
	return found
}

func (c *handle) isIn(f *proc.Frame) bool {
	for _, call := range f.Calls {
		for _, start := range c.functions {
			if strings.HasPrefix(call.Symbol, start) {
				return true
			}
		}
	}
	return false
}

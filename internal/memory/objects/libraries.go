package objects

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

// This file has the links that a library's code does not show, because it keeps them in data.

// findConnections finds the connections of database/sql that the goroutine has, itself or in a Tx, Conn or Rows.
func (s *search) findConnections() {
	frames := s.g.Trace.Frames
	// The goroutines that watch the context of a Tx or Rows have it too.
	if slices.ContainsFunc(frames, func(f proc.Frame) bool { return strings.HasSuffix(f.Name, ").awaitDone") }) {
		return
	}
	for at, word := range s.liveWords(s.g) {
		if !s.heap.at(word).hasPointers {
			continue
		}
		for _, t := range s.connectionHolders() {
			conn := t.At(word)
			if !s.heap.holds(conn) || conn.Is("sql.Rows") && conn.Field("closed").Uint() != 0 {
				continue
			}
			if inner := conn.Field("dc"); inner.Found() {
				conn = inner.Elem()
			}
			pool := s.targets.Get(conn.Field("db").Uint())
			if pool != nil && s.heap.holds(conn) && conn.Field("ci").Elem().Found() && conn.Field("inUse").Uint() != 0 {
				s.noteUse(pool, stackdump.Releases, at.frame)
			}
		}
	}
}

func (s *search) connectionHolders() []*values.Type {
	if s.sqlTypes == nil {
		for _, name := range []string{"driverConn", "Tx", "Conn", "Rows"} {
			s.sqlTypes = append(s.sqlTypes, s.Types.Struct("database/sql."+name))
		}
	}
	return s.sqlTypes
}

// A server is a function that has to get on before anything arrives on the channels in a field of a struct.
type server struct{ typeName, field string }

var servers = map[string]server{
	"golang.org/x/sync/singleflight.(*Group).doCall":    {"golang.org/x/sync/singleflight.call", "chans"},
	"internal/singleflight.(*Group).doCall":             {"internal/singleflight.call", "chans"},
	"net/http.(*http2clientStream).doRequest":           {"net/http.http2clientStream", "respHeaderRecv"},
	"net/http/internal/http2.(*clientStream).doRequest": {"net/http/internal/http2.ClientRequest", "stream.respHeaderRecv"},
	"golang.org/x/net/http2.(*clientStream).doRequest":  {"golang.org/x/net/http2.clientStream", "respHeaderRecv"},
}

func isServer(f proc.Frame) bool { return servers[f.Name] != server{} }

// findServed tries each live word of a server's frame as its struct. Only the right one can have a target in the field.
func (s *search) findServed() {
	const maxChannels = 1 << 10
	for at, word := range s.liveWords(s.g) {
		server, ok := servers[s.g.Trace.Frames[at.frame].Name]
		if !ok {
			continue
		}
		field := s.heap.around(word, s.Types.Struct(server.typeName)).Field(path(server.field)...)
		channels := []uint64{field.Uint()}
		for i := range min(field.Len(), maxChannels) {
			channels = append(channels, field.Index(i).Uint())
		}
		for _, ch := range channels {
			if t := s.targets.Get(ch); t != nil {
				s.noteUse(t, stackdump.Sends, at.frame)
			}
		}
	}
}

package classify

import (
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
)

// operations are calls that are meant to end, whatever they come to wait for.
var operations = rules.Frames{
	"net/http.(*Client).do", "net/http.(*Transport).roundTrip", "google.golang.org/grpc.(*ClientConn).Invoke", "google.golang.org/grpc.invoke",
	"net.(*Dialer).DialContext", "crypto/tls.(*Conn).handshakeContext", "os/exec.(*Cmd).Start",
	"os/exec.(*Cmd).Output", "os/exec.(*Cmd).CombinedOutput",
	"database/sql.ctxDriver*", "database/sql.(*DB).pingDC", "database/sql.(*DB).conn", "database/sql.(*Tx).Commit", "database/sql.(*Tx).Rollback",
	"runtime.doInit", "runtime.doInit1",
}

// endingMethods put an end to what their receiver does.
var endingMethods = set("Close close Stop stop GracefulStop Shutdown shutdown Flush")

var requestWords = set("query prepare ping commit handshake")

// makesRequest reports whether a method is named for one exchange with a peer.
func (s *Symbol) makesRequest() bool {
	words := wordsOf(s.Name)
	return s.Method() != "" && len(words) > 0 && requestWords[words[0]] && !hasAny(words, loopWords) && !hasAny(words, streamWords) && !s.mentions("stream")
}

func (k *Class) inOperation() bool {
	for i, s := range k.Symbols[k.Inner:] {
		if operations.Match(s.Name) || k.Park == rules.OnRead && !k.Described && s.Origin != Standard && s.makesRequest() {
			return true
		}
		if s.Origin == Standard || !endingMethods[s.Method()] || s.Receiver() == "" {
			continue
		}
		// A receive in a Shutdown, or in a goroutine that was started to stop something, may be the wait for the signal.
		started := !slices.ContainsFunc(k.Symbols[k.Inner+i+1:], func(s *Symbol) bool { return !s.Primitive && !s.Closure() }) && !k.Stack.Elided
		if k.Park&(rules.OnReceive|rules.OnSelect|rules.OnHidden) == 0 || !started && !s.mentions("shutdown") {
			return true
		}
	}
	return false
}

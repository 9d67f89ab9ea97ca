package objects

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"unicode"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/internal/memory/values"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	maxWrappers = 8
	maxAddress  = 512
	// maxHelperStack is how much is read of the stack of a goroutine that works on the same call.
	maxHelperStack = 8 << 10
)

// A call is what a library's own structures say of the call that waits.
type call struct {
	connection *stackdump.Connection
	context    doneContexts
	// inHandle is set if that was in a handle, and hasNoContext if a handle's place for one is empty.
	inHandle, hasNoContext bool
	// helperAwaits is what the library's own goroutine for this call is parked on. Its timers end the call.
	helperAwaits []stackdump.Object
}

func (in *Inspector) findCall(g *proc.Goroutine, w *wait, c *call) {
	var conn stackdump.Connection
	var wasDialled bool
	if w.parking == onSocket {
		conn.Poll = g.Arg(w.frame)
	}
	for _, at := range w.handles {
		v := in.findHandle(g, at)
		if !v.Found() {
			continue
		}
		poll, serverName := unwrapConn(follow(v, at.conn))
		if conn.Poll == 0 {
			conn.Poll = poll
		}
		// What was dialled, be it a proxy's bare address, overrules a name that was only expected in a certificate or asked for.
		if name, dialled := at.dialled(v); dialled {
			conn.PeerName, wasDialled = name, true
		} else if conn.PeerName == "" && !wasDialled {
			conn.PeerName = hostName(cmp.Or(serverName, follow(v, at.host).Text(maxAddress)))
		}
		conn.Streams = max(conn.Streams, follow(v, at.streams).Len())
		in.readHandleContext(c, follow(v, at.context))
		if shared := follow(v, at.helper); shared.Found() && c.helperAwaits == nil {
			in.readHelpers(g, c, in.hchan.At(shared.Uint()))
		}
	}
	if conn != (stackdump.Connection{}) {
		c.connection = new(conn)
	}
}

// readHandleContext reads a field that is a context, or a function that cancels one. The innermost handle has the last word.
func (in *Inspector) readHandleContext(c *call, field values.Value) {
	ctx := field.Elem()
	if field.Found() && field.Type.Kind == reflect.Func {
		ctx = in.cancelledBy(field.Uint())
	}
	switch {
	case c.inHandle || !field.Found():
	case field.Uint() == 0:
		c.hasNoContext = true
	case ctx.Found():
		c.inHandle, c.context = true, doneContexts{found: true, context: in.readContext(ctx)}
	}
}

// findHandle looks among a frame's live words for one that has the handle's size and an itab in the right place.
func (in *Inspector) findHandle(g *proc.Goroutine, at handleFrame) values.Value {
	t := in.Types.Struct(at.typeName)
	for s, word := range in.liveWords(g) {
		if s.frame != at.frame {
			continue
		}
		if v := in.heap.around(word, t); follow(v, at.proof).Elem().Found() {
			return v
		}
	}
	return values.Value{}
}

func follow(v values.Value, path []string) values.Value {
	if path == nil {
		return values.Value{}
	}
	return v.Field(path...)
}

// readHelpers reads the waits of the other goroutines that are parked on a channel of the call's.
func (in *Inspector) readHelpers(g *proc.Goroutine, c *call, ch values.Value) {
	const maxHelpers = 4
	for sudog := range linked(ch.Field("recvq", "first").Elem(), "next", maxHelpers) {
		helper := sudog.Field("g").Elem()
		if helper.Addr == g.Addr {
			continue
		}
		awaits := in.channelsOf(helper.Addr, helper.Field("waiting").Uint(), false)
		sp, end := helper.Field("sched", "sp").Uint(), helper.Field("stack", "hi").Uint()
		stack := make([]byte, min(end-sp, maxHelperStack))
		if !space.Read(in.Mem, sp, stack) {
			continue
		}
		if found := in.findDone(nil, stack, awaits); !c.context.found {
			c.context = found
		}
		c.helperAwaits = append(c.helperAwaits, awaits...)
	}
}

// unwrapConn follows a net.Conn through whatever wraps it, to its poll descriptor.
func unwrapConn(conn values.Value) (poll uint64, serverName string) {
	for range maxWrappers {
		if inner := conn.Elem(); inner.Found() {
			conn = inner
		}
		if conn.Is("net.TCPConn") || conn.Is("net.UnixConn") {
			return conn.Field("conn", "fd", "pfd", "pd", "runtimeCtx").Uint(), serverName
		}
		if conn.Is("tls.Conn") && conn.Field("isClient").Uint() != 0 {
			serverName = conn.Field("config", "ServerName").Text(maxAddress)
		}
		inner := conn.FieldsOf("net.Conn", "*net.TCPConn", "*tls.Conn")
		if len(inner) == 0 {
			break
		}
		conn = inner[0]
	}
	return 0, serverName
}

// dialled returns the host name in the handle, if it has an address. That is the proxy's if there is one.
func (c *handle) dialled(v values.Value) (name string, ok bool) {
	address := follow(v, c.address)
	if !address.Found() {
		return "", false
	}
	if proxy := follow(v, c.proxy); proxy.Len() > 0 {
		u, err := url.Parse(proxy.Text(maxAddress))
		if err != nil {
			return "", true
		}
		return hostName(u.Host), true
	}
	return hostName(address.Text(maxAddress)), true
}

// hostName returns the name in host or host:port, and nothing for an IP address or any other text.
func hostName(address string) string {
	const maxLength = 253
	if host, port, err := net.SplitHostPort(address); err == nil && strings.Trim(port, "0123456789") == "" {
		address = host
	}
	if _, err := netip.ParseAddr(address); err == nil || len(address) > maxLength {
		return ""
	}
	const maxLabel = 63
	isOther := func(r rune) bool {
		return r > unicode.MaxASCII || r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	for label := range strings.SplitSeq(strings.TrimSuffix(address, "."), ".") {
		if label == "" || len(label) > maxLabel || label[0] == '-' || strings.ContainsFunc(label, isOther) {
			return ""
		}
	}
	return strings.ToLower(address)
}

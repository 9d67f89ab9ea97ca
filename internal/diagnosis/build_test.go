package diagnosis_test

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Stacks that cannot be provoked here are written out, innermost first. A frame is its symbol, then
// optionally its file[:line] and its first argument. The default file is as under -trimpath.
var (
	socketRead  = []string{"internal/poll.runtime_pollWait runtime/netpoll.go 0x1000", "internal/poll.(*pollDesc).waitRead", "internal/poll.(*FD).Read", "net.(*netFD).Read", "net.(*conn).Read"}
	httpRequest = []string{"runtime.gopark", "runtime.selectgo", "net/http.(*persistConn).roundTrip", "net/http.(*Transport).roundTrip", "net/http.send", "net/http.(*Client).do"}
	receive     = []string{"runtime.gopark", "runtime.chanrecv1"}
	inRun       = diagnosis.RunFunc
)

func under(inner []string, outer ...string) []string { return slices.Concat(inner, outer) }

type builder struct {
	*stackdump.Dump
	stacks map[string]*stackdump.Stack
}

func newDump(format stackdump.Format) *builder {
	return &builder{&stackdump.Dump{Format: format}, map[string]*stackdump.Stack{}}
}

// add appends a goroutine. The result is valid until the next call.
func (b *builder) add(state string, frames ...string) *stackdump.Goroutine {
	g := stackdump.Goroutine{Count: 1}
	stack, key := &stackdump.Stack{}, ""
	for _, text := range frames {
		text, creator := strings.CutPrefix(text, "created by ")
		fields := strings.Fields(text)
		f, arg := dumpops.NewFrame(fields[0], "", 1), uint64(0)
		f.File = path.Join(f.Package, "file.go")
		if f.Package == "main" {
			f.File = "example.com/app/main.go"
		} else if strings.Contains(f.Package, ".") && !strings.HasPrefix(f.Package, "example.com/") && !strings.Contains(f.Package, "stuckdump") {
			f.File = f.Package + "@v1.0.0/file.go"
		}
		for _, field := range fields[1:] {
			if word, err := strconv.ParseUint(field, 0, 64); err == nil {
				arg = word
			} else if file, line, ok := strings.Cut(field, ".go:"); ok {
				f.File = file + ".go"
				f.Line, _ = strconv.Atoi(line)
			} else {
				f.File = field
			}
		}
		if key += f.Func + f.File + strconv.Itoa(f.Line); creator {
			stack.CreatedBy = f
		} else {
			stack.Frames, g.Args = append(stack.Frames, f), append(g.Args, arg)
		}
	}
	if b.stacks[key] == nil {
		b.stacks[key] = stack
	}
	if g.Stack = b.stacks[key]; b.Format == stackdump.Traceback {
		g.ID, g.State = uint64(len(b.Goroutines)+1), state
	} else {
		g.Args = nil
	}
	b.Goroutines = append(b.Goroutines, g)
	return &b.Goroutines[len(b.Goroutines)-1]
}

func slotLabels(slot string) map[string]string {
	return map[string]string{diagnosis.JobLabel: "job", diagnosis.SlotLabel: slot}
}

// connect adds n outbound connections that last sent and last received so long ago.
func (b *builder) connect(n int, peer string, sent, received time.Duration) *stackdump.Socket {
	for range n {
		b.Sockets = append(b.Sockets, stackdump.Socket{
			FD: len(b.Sockets), Inode: uint64(len(b.Sockets) + 1), Network: "tcp", Peer: peer,
			TCP: &stackdump.TCPInfo{State: "established", SinceSent: sent, SinceReceived: received, BytesAcked: 100, BytesReceived: 100},
		})
	}
	return &b.Sockets[len(b.Sockets)-1]
}

func yesOrNo(b *bool) string {
	if b == nil {
		return "unknown"
	}
	return map[bool]string{true: "yes", false: "no"}[*b]
}

package findingtest

import (
	"fmt"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// Hostile is a name with markup, terminal escapes, a line break and a change of text direction.
const Hostile = "</script><img src=x onerror=alert(1)>\x1b[2J\x1b]0;x\a\u009b31m\r\nSTUCK\u202egnp.exe\x7f"

// Frame is a call, which is the user's if it is in package main.
func Frame(symbol, file string, line int) diagnose.Frame {
	f := dumpops.NewFrame(symbol, file, line)
	return diagnose.Frame{Frame: f, User: f.Package == "main"}
}

func httpStack(site diagnose.Frame) []diagnose.Frame {
	return []diagnose.Frame{
		Frame("net/http.(*persistConn).roundTrip", "net/http/transport.go", 2911),
		Frame("net/http.(*Transport).roundTrip", "net/http/transport.go", 704),
		Frame("net/http.send", "net/http/client.go", 264),
		Frame("net/http.(*Client).Do", "net/http/client.go", 592),
		Frame("github.com/go-resty/resty/v2.(*Request).Get", "github.com/go-resty/resty/v2@v2.16.5/request.go", 939),
		site,
		Frame("main.main", "example.com/billing/main.go", 20),
	}
}

// Read is a job that waits for HTTP response headers.
func Read() diagnose.Finding {
	site := Frame("main.syncInvoices", "example.com/billing/sync.go", 66)
	return diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.NetRead, Protocol: diagnose.HTTP, Count: 1, Job: "sync-invoices",
		Site: site.Frame, Stack: httpStack(site),
		Peer: "127.0.0.1:8443", PeerState: "has acknowledged all we sent; nothing received for 4m59s",
		HonoursContext: diagnose.Yes,
		What:           "network read: waiting for HTTP response headers",
		Summary:        "main.syncInvoices is waiting for HTTP response headers from 127.0.0.1:8443.",
		Fix:            "set http.Client.Timeout, or build the request with http.NewRequestWithContext",
		Evidence:       []string{"The run is past its deadline of 5m0s."},
	}
}

// Group is a job that waits for a child, which likely waits for a server.
func Group() diagnose.Finding {
	site, child := Frame("main.consolidateRegions", "example.com/billing/jobs.go", 41), Frame("main.regionTotal", "example.com/billing/jobs.go", 58)
	f := Read()
	f.Root = &diagnose.Root{Kind: f.Kind, What: f.What, Site: child.Frame, Stack: httpStack(child)[:6], Inferred: true, Job: "totals"}
	f.Kind, f.Job, f.What, f.Site = diagnose.WaitGroup, "consolidate-regions", "WaitGroup: waiting for child goroutines", site.Frame
	f.Stack = []diagnose.Frame{Frame("sync.runtime_SemacquireWaitGroup", "runtime/sema.go", 114), Frame("sync.(*WaitGroup).Wait", "sync/waitgroup.go", 206), site}
	f.Peer, f.LikelyPeer, f.PeerState = "", "10.0.0.7:443", ""
	return f
}

// Chain is a job behind a lock, whose holder waits for a server, with all that memory can show.
func Chain() diagnose.Finding {
	add, get := Frame("example.com/billing/ledger.(*Book).Add", "example.com/billing/ledger/book.go", 44), Frame("example.com/billing/httpx.Get", "example.com/billing/httpx/get.go", 12)
	add.User, get.User = true, true
	caller, holder := Frame("main.postEntry", "example.com/billing/post.go", 19), Read()
	return diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Lock, Protocol: diagnose.HTTP, Count: 1, Job: "post-entry", What: "waiting for a mutex",
		Site: add.Frame, Code: "b.mu.Lock()", Callers: []stackdump.Frame{caller.Frame}, HeldAt: "example.com/billing/ledger/book.go:71",
		Stack: []diagnose.Frame{Frame("sync.(*Mutex).Lock", "sync/mutex.go", 46), add, caller},
		Root:  &diagnose.Root{Kind: holder.Kind, What: holder.What, Job: "close-books", Site: get.Frame, Stack: httpStack(get)[:6]},
		Chain: []diagnose.Link{{
			Via: "lock", Job: "close-books", HeldAt: "example.com/billing/ledger/book.go:71", Kind: holder.Kind, What: holder.What, Site: get.Frame,
			Summary: `job "close-books", which took the lock at ledger/book.go:71 and waits for HTTP response headers in httpx.Get, called by main.fetchRates, billing/rates.go:28`,
		}},
		Peer: "10.0.3.17:443", PeerName: "rates.internal", PeerState: "acknowledged the request, and has sent nothing for 4m59s",
		TimesOut: new(false), ContextReached: new(false), HonoursContext: diagnose.Yes, WaitSeconds: 300,
		NextStep: "look at rates.internal, which has the request and does not answer it", Fix: "pass the job's context down from billing/rates.go:28; do not hold the lock across the request",
	}
}

// Deadlock is a job that holds one lock and waits for another, whose holder waits for the first.
func Deadlock() diagnose.Finding {
	debit, credit := Frame("main.debit", "example.com/billing/transfer.go", 14), Frame("main.credit", "example.com/billing/transfer.go", 31)
	link := func(job, heldAt string, site diagnose.Frame) diagnose.Link {
		return diagnose.Link{
			Via: "lock", Job: job, HeldAt: heldAt, Kind: diagnose.Lock, Site: site.Frame,
			Summary: fmt.Sprintf("job %q, which took the lock at %s and waits for a mutex in %s", job, heldAt, site.Func),
		}
	}
	f := diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Lock, Count: 1, Job: "pay", What: "waiting for a mutex", Site: debit.Frame, Stack: []diagnose.Frame{debit},
		Root:      &diagnose.Root{Kind: diagnose.Lock, Job: "refund", Site: credit.Frame, Stack: []diagnose.Frame{credit}},
		Chain:     []diagnose.Link{link("refund", "billing/transfer.go:29", credit), link("pay", "billing/transfer.go:12", debit)},
		NeverEnds: true, HonoursContext: diagnose.No, Fix: "take the two locks in one order",
	}
	f.Chain[1].Cycle = true
	return f
}

// Idle is n workers that wait for work.
func Idle(n int) []diagnose.Finding {
	findings := make([]diagnose.Finding, n)
	for i := range findings {
		site := Frame(fmt.Sprintf("main.worker%d", i), "example.com/billing/workers.go", 10*i+10)
		findings[i] = diagnose.Finding{
			Verdict: diagnose.Waiting, Kind: diagnose.ChanReceive, Count: n - i, Site: site.Frame, Stack: []diagnose.Frame{site},
			What: "channel receive", HonoursContext: diagnose.No, WaitSeconds: 300, WaitApproximate: true,
		}
	}
	return findings
}

// Everywhere has text in every place that takes any.
func Everywhere(text string) diagnose.Finding {
	f := diagnose.Frame{Frame: stackdump.Frame{Func: text, File: text, Line: 1}, User: true}
	library := diagnose.Frame{Frame: f.Frame}
	stack := []diagnose.Frame{library, library, library, f}
	return diagnose.Finding{
		Verdict: diagnose.Stuck, Kind: diagnose.Kind(text), Protocol: diagnose.Protocol(text), Count: 1, Job: text, Site: f.Frame,
		Root: &diagnose.Root{Kind: diagnose.Kind(text), Site: f.Frame, Job: text + "2", What: text, Stack: stack},
		Peer: text, LikelyPeer: text, PeerState: text, HonoursContext: diagnose.Answer(text), What: text, Summary: text, Fix: text,
		Code: text, Cause: text, PanicSite: text, PanicLocation: text, HeldAt: text, PeerName: text, Resource: text, NextStep: text,
		Callers: []stackdump.Frame{f.Frame}, Chain: []diagnose.Link{{Via: diagnose.Via(text), Job: text, HeldAt: text, Kind: diagnose.Kind(text), What: text, Site: f.Frame, Summary: text}},
		Evidence: []string{text}, Sources: []string{text}, Stack: stack,
	}
}

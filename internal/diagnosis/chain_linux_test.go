package diagnosis_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/capture"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
	"github.com/stuckdump/stuckdump/watchdog"
)

// A reading is a hang that is provoked in a real run, and diagnosed from this process's memory.
type reading struct {
	name string
	// set returns the call that hangs and the peer at the end of its chain, if there is one.
	set func(*scene) (call, string)
	// chain has what each link is by, and the function that it leads to.
	chain string
	// heldAt is the comment on the line that took the lock.
	heldAt, cause, fix, peerName string
	// context and timeout are "yes" or "no", or empty if they are not checked.
	context, timeout string
	neverEnds, owned bool
	// honours is empty if it is not checked.
	honours diagnose.Answer
	// several is set if the run has more than one connection to the peer.
	several bool
}

func chainOf(f *diagnose.Finding) string {
	var links []string
	for _, l := range f.Chain {
		link := string(l.Via) + " " + l.Site.Func[strings.LastIndexByte(l.Site.Func, '.')+1:]
		if l.Inferred {
			link += "?"
		}
		links = append(links, link)
	}
	return strings.Join(links, ", ")
}

// commentAt returns the comment on the line at a file:line of this package.
func commentAt(location string) string {
	file, number, _ := strings.Cut(location[strings.LastIndexByte(location, '/')+1:], ":")
	source, err := os.ReadFile(file)
	if err != nil {
		return file
	}
	line := strings.Split(string(source), "\n")[must(strconv.Atoi(number))-1]
	_, comment, _ := strings.Cut(line, "// ")
	return cmp.Or(comment, line)
}

func (r *reading) complaint(got diagnosis.RunFinding, peer string) string {
	f := got.Finding
	if f == nil {
		return "the run was not found"
	}
	var wrong []string
	same := func(what string, got, want string) {
		if got != want {
			wrong = append(wrong, fmt.Sprintf("%s is %q, want %q", what, got, want))
		}
	}
	same("chain", chainOf(f), r.chain)
	same("held_at", commentAt(f.HeldAt), r.heldAt)
	same("peer", cmp.Or(f.Peer, f.LikelyPeer), peer)
	same("a peer that is only likely", yesOrNo(new(f.LikelyPeer != "")), yesOrNo(new(peer != "" && strings.Contains(r.chain, "?"))))
	same("peer_name", f.PeerName, cmp.Or(r.peerName, f.PeerName))
	same("never_ends", yesOrNo(&f.NeverEnds), yesOrNo(&r.neverEnds))
	same("context_reached", yesOrNo(f.ContextReached), cmp.Or(r.context, yesOrNo(f.ContextReached)))
	same("honours_context", string(f.HonoursContext), string(cmp.Or(r.honours, f.HonoursContext)))
	same("times_out", yesOrNo(f.TimesOut), cmp.Or(r.timeout, yesOrNo(f.TimesOut)))
	same("owned", yesOrNo(new(len(got.Owned) > 0)), yesOrNo(&r.owned))
	if !strings.Contains(f.Cause, r.cause) || !strings.Contains(f.Summary, r.cause) {
		same("cause", f.Cause, r.cause)
	}
	if !strings.Contains(f.Fix, r.fix) {
		same("fix", f.Fix, r.fix)
	}
	if r.timeout == "yes" && (f.TimesOutInSeconds > time.Hour.Seconds() || f.TimesOutInSeconds < (50*time.Minute).Seconds()) {
		same("times_out_in_seconds", fmt.Sprint(f.TimesOutInSeconds), "nearly an hour")
	}
	if slices.ContainsFunc(got.Owned, func(s stackdump.Socket) bool { return s.Peer != peer || s.Local != f.Local && !r.several }) {
		same("what may be reset", fmt.Sprint(got.Owned), f.Local+" to "+peer)
	}
	if wrong == nil {
		return ""
	}
	return strings.Join(wrong, "; ") + " (" + got.NotOwned + ")" + list([]diagnose.Finding{*f})
}

func (r *reading) check(s *scene) {
	t, wd := s.T, watchdog.New(watchdog.Config{Sinks: []report.Sink{watchtest.NewEvents(s)}})
	fn, peer := r.set(s)
	ctx, cancel := context.WithCancel(context.Background())
	s.after(cancel)
	started, began := make(chan capture.Goroutine), time.Now()
	s.runs.Go(func() {
		defer wd.Shutdown(context.Background()) //nolint:errcheck // its one run has ended
		_ = wd.Job("job", watchdog.Spec{Deadline: 2 * time.Hour}).Run(ctx, func(ctx context.Context) error {
			started <- capture.Current()
			fn(ctx)
			return nil
		})
	})
	g := <-started
	run := diagnosis.Run{ID: wd.Status().Runs[0].ID, Job: "job", Goroutine: g.ID, Overdue: true, Abort: true}
	eventually(t, func() string {
		var got diagnosis.RunFinding
		taken := capture.Take(t.Context(), capture.Request{Goroutines: []capture.Goroutine{g}, Answer: func(dump *stackdump.Dump) bool {
			run.Elapsed = time.Since(began)
			got = diagnosis.Runs(dump, []diagnosis.Run{run})[0]
			return got.Complete
		}})
		if taken.Err != nil {
			return taken.Err.Error()
		}
		return r.complaint(got, peer)
	})
}

func TestChainsFromMemory(t *testing.T) {
	if err := capture.Check(); err != nil {
		t.Skip(err)
	}
	for _, idle := range []int{0, 6000} {
		t.Run(fmt.Sprint("beside ", idle), func(t *testing.T) {
			idlers := newScene(t)
			for range idle {
				idlers.runs.Go(func() { <-idlers.over })
			}
			for _, r := range slices.Concat(lockReadings, channelReadings, callReadings, libraryReadings) {
				t.Run(r.name, func(t *testing.T) { r.check(newScene(t)) })
			}
		})
	}
}

func TestDeadlocksFromMemory(t *testing.T) {
	if err := capture.Check(); err != nil {
		t.Skip(err)
	}
	if !inChild(t, 1+len(deadlockReadings)+len(endlessReadings)) {
		return
	}
	for _, r := range slices.Concat(deadlockReadings, endlessReadings) {
		t.Run(r.name, func(t *testing.T) { r.check(&scene{T: t, over: make(chan struct{})}) })
	}
}

//go:noinline
func closeAtEnd(ctx context.Context) { <-ctx.Done() }

//go:noinline
func awaitAck(ack chan struct{}) { <-ack }

func TestWaitingForTheEndOfBackgroundIsOnlyALeak(t *testing.T) {
	if err := capture.Check(); err != nil {
		t.Skip(err)
	}
	if !inChild(t, 1) {
		return
	}
	go closeAtEnd(context.Background())
	go awaitAck(nil)
	eventually(t, func() string {
		var got []string
		for _, f := range process(must(memory.Read(t.Context(), os.Getpid()))).Findings {
			if f.NeverEnds {
				got = append(got, fmt.Sprintln(f.Site.Func[strings.LastIndexByte(f.Site.Func, '.')+1:], f.Verdict, f.Leak))
			}
		}
		if slices.Sort(got); !slices.Equal(got, []string{"awaitAck stuck false\n", "closeAtEnd waiting true\n"}) {
			return fmt.Sprint("the waits that never end: ", got)
		}
		return ""
	})
}

// inChild is for a test that leaves goroutines behind. It runs the test again in a process of its own, and is true only there.
func inChild(t *testing.T, passes int) bool {
	const child = "STUCKDUMP_TEST_DEADLOCKS"
	if os.Getenv(child) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), "--- PASS") < passes {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

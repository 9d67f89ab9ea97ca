package objects_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A truth is what a scene's waiter awaits, its timeout, and who refers to what it awaits.
type truth struct{ awaits, timeout, others string }

var scenes = map[string]truth{
	"fullChannel":    {"send 2/2 unreachable", "none", ""},
	"registered":     {"send 1/1", "none", ""},
	"deepInServer":   {"send 0/0", "none", ""},
	"nilChannel":     {"send nil", "none", ""},
	"mixedSelect":    {"receive 0/1 in 2h, receive 0/5, send 0/0 unreachable", "timer in 2h", ""},
	"poller":         {"receive 0/0, receive 0/1 in 2h", "unknown", ""},
	"idleLimit":      {"receive 0/0, receive 0/1 in 2h, receive 0/1 in 3h", "timer in 3h", ""},
	"lateClose":      {"receive 0/0 in 4h", "unknown", ""},
	"tickerLoop":     {"receive 0/1 in 3h every 3h", "none", ""},
	"stoppedTimer":   {"receive 0/1 stopped", "none", ""},
	"afterFunc":      {"receive 0/2 in 4h", "timer in 4h", ""},
	"bareDone":       {"receive 0/0 done in 5h", "context in 5h", ""},
	"endlessContext": {"receive 0/0 done", "none", ""},
	"signals":        {"receive 0/1 unsearched", "none", ""},
	"sleeper":        {"", "timer in 6h", ""},

	"mutex":               {"mutex locked", "none", ""},
	"once":                {"mutex locked", "none", ""},
	"writerBehindReaders": {"write lock, 2 readers locked", "none", ""},
	"writerBehindWriter":  {"write lock, 0 readers locked", "none", ""},
	"readerBehindWriter":  {"read lock, 0 readers locked", "none", ""},

	"workerPool":       {"receive 0/1", "none", "cause sends"},
	"requestByValue":   {"receive 0/0", "none", "cause sends"},
	"throughInterface": {"receive 0/0", "none", "cause closes"},
	"fullQueue":        {"send 1/1", "none", "cause receives, decoyOwner closes"},
	"globalQueue":      {"send 0/0", "none", "cause receives"},
	"queuedRequest":    {"receive 0/1", "none", "cause dequeues"},
	"channelSemaphore": {"send 2/2", "none", "cause receives, causeInLoop receives"},
	"onFailure":        {"receive 0/0", "none", "cause sends"},
	"subscribers":      {"receive 0/0", "none", "cause reaches"},
	"amongMany":        {"receive 0/0", "none", "cause sends"},
	"dispatcher":       {"receive 0/0", "none", "cause sends"},
	"deadWorkers":      {"send 4/4 unreachable", "none", ""},
	"throughRuntime":   {"send 0/0 unreachable", "none", ""},
	"pendingMap":       {"receive 0/0", "none", "cause reaches"},

	"children":      {"group 4", "none", "cause releases, causeDeferred releases, causeEndless releases, causeListed releases"},
	"taskCounter":   {"group 2", "none", "cause releases, causeDraining releases"},
	"fanOut":        {"group 1", "none", "cause releases"},
	"condition":     {"cond", "none", "cause signals"},
	"sqlPool":       {"pool 2/2", "none", "causeInCall releases, causeWithTx releases"},
	"groupGo":       {"group 1", "none", "cause releases"},
	"errGroup":      {"group 1", "none", "cause releases"},
	"errGroupLimit": {"send 1/1", "none", "cause receives"},
	"weighted":      {"semaphore 2/3", "none", "cause releases"},
	"flight":        {"group 1", "none", "cause releases"},
	"flightChannel": {"receive 0/1", "none", "cause sends"},
}

func TestScenes(t *testing.T) {
	builds := map[string][]string{"stripped": {"-ldflags=-s -w"}, "unoptimized": {"-gcflags=all=-N -l"}}
	if testing.Short() {
		delete(builds, "unoptimized")
	}
	for name, flags := range builds {
		t.Run(name, func(t *testing.T) {
			got := readScenes(t, memorytest.Build{Flags: flags}.StartScenes(t, "go1.26.0"))
			for name, want := range scenes {
				if got[name] != want {
					t.Errorf("%s:\n got %q\nwant %q", name, got[name], want)
				}
			}
		})
	}
}

func TestNothingIsUnreachableInAHeapTooLargeToSearch(t *testing.T) {
	t.Setenv("BALLAST", "yes")
	got := readScenes(t, memorytest.Build{Flags: []string{"-ldflags=-s -w"}}.StartScenes(t, "go1.26.0"))["fullChannel"]
	if want := (truth{"send 2/2", "none", ""}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// readScenes reads the program once all its goroutines have parked.
func readScenes(t *testing.T, pid int) map[string]truth {
	// Several reads in a row with nothing to run show that no goroutine was woken behind the reader's back.
	var dump *stackdump.Dump
	for quiet := 0; quiet < 3; quiet++ {
		var err error
		if dump, err = memory.Read(t.Context(), pid); err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(dump.Goroutines, func(g stackdump.Goroutine) bool { return strings.HasPrefix(g.State, "runn") }) {
			quiet = 0
			time.Sleep(10 * time.Millisecond)
		}
	}
	got := map[string]truth{}
	for _, g := range dump.Goroutines {
		if scene, method := role(g); method == "wait" {
			got[scene] = truth{describeAwaits(g.Facts.Awaits), describeTimeout(g.Facts.Timeout), describeOthers(dump, g.Facts.Awaits)}
		}
	}
	return got
}

var sceneMethod = regexp.MustCompile(`^main\.\(\*(\w+)\)\.((?:wait|cause|decoy)\w*)$`)

func role(g stackdump.Goroutine) (scene, method string) {
	for _, f := range g.Stack.Frames {
		if match := sceneMethod.FindStringSubmatch(f.Func); match != nil {
			return match[1], match[2]
		}
	}
	return "", g.Stack.Frames[len(g.Stack.Frames)-1].Func
}

func hours(d time.Duration) string { return fmt.Sprintf("%.0fh", d.Hours()) }

func describeAwaits(awaits []stackdump.Object) string {
	var all []string
	for _, o := range awaits {
		either := map[bool]string{true: "send", false: "receive"}[o.Exclusive]
		text := map[stackdump.ObjectKind]string{
			stackdump.Channel:   fmt.Sprintf("%s %d/%d", either, o.Len, o.Cap),
			stackdump.Mutex:     "mutex",
			stackdump.RWMutex:   fmt.Sprintf("%s lock, %d readers", map[bool]string{true: "write", false: "read"}[o.Exclusive], o.Len),
			stackdump.WaitGroup: fmt.Sprint("group ", o.Len),
			stackdump.Cond:      "cond",
			stackdump.Semaphore: fmt.Sprintf("semaphore %d/%d", o.Len, o.Cap),
			stackdump.Pool:      fmt.Sprintf("pool %d/%d", o.Len, o.Cap),
		}[o.Kind]
		if o.Addr == 0 {
			text = either + " nil"
		}
		if o.Locked {
			text += " locked"
		}
		if o.Unsearched {
			text += " unsearched"
		}
		if o.StoppedTimer {
			text += " stopped"
		}
		if o.Unreachable {
			text += " unreachable"
		}
		if o.ContextDone {
			text += " done"
		}
		if o.Timer != nil {
			if text += " in " + hours(o.Timer.FiresIn); o.Timer.Period != 0 {
				text += " every " + hours(o.Timer.Period)
			}
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

func describeTimeout(t *stackdump.Timeout) string {
	switch {
	case t == nil:
		return "unknown"
	case t.Source == stackdump.NoTimeout:
		return "none"
	}
	sources := map[stackdump.TimeoutSource]string{stackdump.SocketDeadline: "socket", stackdump.TimerDeadline: "timer", stackdump.ContextDeadline: "context"}
	return sources[t.Source] + " in " + hours(t.In)
}

var useNames = map[stackdump.Use]string{
	stackdump.InReach: "reaches", stackdump.Sends: "sends", stackdump.Receives: "receives", stackdump.Closes: "closes",
	stackdump.Signals: "signals", stackdump.Releases: "releases", stackdump.Dequeues: "dequeues",
}

func describeOthers(dump *stackdump.Dump, awaits []stackdump.Object) string {
	var all, decoys []string
	for _, g := range dump.Goroutines {
		for _, r := range g.Facts.Reaches {
			if slices.ContainsFunc(awaits, func(o stackdump.Object) bool { return o.Addr == r.Addr }) {
				// A decoy in reach is no link. It matters only where it hides that nobody is left.
				if _, method := role(g); r.Use != stackdump.InReach || !strings.HasPrefix(method, "decoy") {
					all = append(all, method+" "+useNames[r.Use])
				} else {
					decoys = append(decoys, method+" "+useNames[r.Use])
				}
			}
		}
	}
	if len(all) == 0 {
		all = decoys
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

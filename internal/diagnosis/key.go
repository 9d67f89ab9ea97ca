package diagnosis

import (
	"strconv"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Key is equal for the findings that are stuck in the same way: the same job in the same wait at
// the same line, called from the same lines, behind the same root. It has no files, since replicas
// may have been built in different directories, and no peer.
type Key struct {
	job, what      string
	kind, rootKind diagnose.Kind
	protocol       diagnose.Protocol
	site, rootSite place
	callers        string
}

type place struct {
	function string
	line     int
}

// KeyOf returns a finding's key.
func KeyOf(f *diagnose.Finding) Key {
	k := Key{job: f.Job, what: f.What, kind: f.Kind, protocol: f.Protocol, site: placeOf(f.Site, f.Kind)}
	if f.Root != nil {
		k.rootKind, k.rootSite = f.Root.Kind, placeOf(f.Root.Site, f.Root.Kind)
	}
	var callers []byte
	for _, caller := range f.Callers {
		at := placeOf(caller, f.Kind)
		callers = strconv.AppendInt(append(append(callers, at.function...), ':'), int64(at.line), 10)
	}
	k.callers = string(callers)
	return k
}

// placeOf leaves out the line of a busy goroutine, which is on another in each sample.
func placeOf(site stackdump.Frame, kind diagnose.Kind) place {
	if kind == diagnose.Busy {
		return place{function: site.Func}
	}
	return place{site.Func, site.Line}
}

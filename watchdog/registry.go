package watchdog

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const (
	maxJobs = 10_000
	// maxVitalJobs leaves room for scheduled and Critical jobs after names from data have used up maxJobs.
	maxVitalJobs = 50_000
	// nameBytesPerJob makes a long name count as several jobs.
	nameBytesPerJob = 512
)

// A registry is the jobs that are remembered by name.
type registry struct {
	overflowed atomic.Bool

	mu     sync.RWMutex
	byName map[string]*Job
	sorted []*Job // nil after a change
	weight int
}

func weightOf(name string) int { return 1 + len(name)/nameBytesPerJob }

// obtain returns the named job with spec set, and whether there was room to remember it.
func (reg *registry) obtain(wd *Watchdog, name string, spec *Spec) (job *Job, listed bool) {
	if job = reg.find(name); job != nil {
		job.spec.Store(spec)
		return job, true
	}

	reg.mu.Lock()
	defer reg.mu.Unlock()
	job, listed = reg.byName[name]
	if !listed {
		job = &Job{wd: wd, name: strings.Clone(name), declared: wd.now()} // the name may be a slice of something large
	}
	job.spec.Store(spec)
	room := maxJobs
	if spec.Schedule != nil || spec.Critical {
		room = maxVitalJobs
	}
	if !listed && reg.weight+weightOf(name) <= room {
		if reg.byName == nil {
			reg.byName = map[string]*Job{}
		}
		reg.byName[job.name], reg.sorted = job, nil
		reg.weight += weightOf(name)
		listed = true
	}
	if !listed {
		job.warned.Store(reg.overflowed.Load()) // or each new name would repeat the same warning
	}
	return job, listed
}

func (reg *registry) forget(job *Job) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.byName[job.name] == job {
		delete(reg.byName, job.name)
		reg.sorted = nil
		reg.weight -= weightOf(job.name)
	}
}

// all returns the jobs in the order of their names. The slice must not be changed.
func (reg *registry) all() []*Job {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.sorted == nil {
		reg.sorted = slices.SortedFunc(maps.Values(reg.byName), func(a, b *Job) int { return strings.Compare(a.name, b.name) })
	}
	return reg.sorted
}

func (reg *registry) find(name string) *Job {
	reg.mu.RLock()
	defer reg.mu.RUnlock()
	return reg.byName[name]
}

package promwatch

import (
	"maps"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// Job names may come from data, and every label value is a set of series that Prometheus must keep.
const (
	maxJobs       = 1000
	maxLabelBytes = 200
	// otherJobs is the label that the jobs past maxJobs share.
	otherJobs = "(other)"
	// retention is how long a closed job's counters stay, so that their last rise is scraped.
	retention = time.Hour
)

// A series has the counters of the jobs with one label.
type series struct {
	overruns map[diagnose.Kind]int
	missed   int
	lastSeen time.Time
}

// A jobTable has at most maxJobs labels, and otherJobs.
type jobTable map[string]*series

func (t jobTable) find(job string, now time.Time) *series {
	label := strings.ToValidUTF8(job[:min(len(job), maxLabelBytes)], "\uFFFD")
	if t[label] == nil && len(t) >= maxJobs {
		label = otherJobs
	}
	s := t[label]
	if s == nil {
		s = &series{overruns: map[diagnose.Kind]int{}}
		t[strings.Clone(label)] = s // or it would keep the whole of a long name alive
	}
	s.lastSeen = now
	return s
}

func (t jobTable) expire(now time.Time) {
	maps.DeleteFunc(t, func(_ string, s *series) bool { return now.Sub(s.lastSeen) > retention })
}

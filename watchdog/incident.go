package watchdog

import (
	"cmp"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// News of a sort that an incident has had before is folded into a count for a gap that doubles.
	firstFoldGap, lastFoldGap = 250 * time.Millisecond, time.Minute
	// maxPeers is how many peers get incidents of their own for one cause. The rest share one.
	maxPeers  = 5
	manyPeers = "*"
	// giveUpFlush is how long OnGiveUp waits for the sinks.
	giveUpFlush = time.Second
)

// A cause is what runs have in common when they are stuck in the same way.
type cause struct {
	job            string
	kind, rootKind diagnose.Kind
	site, rootSite stackdump.Frame
}

func causeOf(r *run, f *diagnose.Finding) cause {
	c := cause{job: r.job.name}
	if f != nil {
		c.kind = f.Kind
		c.site = f.Site
		if f.Kind == diagnose.Busy {
			c.site.Line = 0 // a loop is caught at a different line each time
		}
		if f.Root != nil {
			c.rootKind, c.rootSite = f.Root.Kind, f.Root.Site
		}
	}
	return c
}

func peerOf(f *diagnose.Finding) string {
	if f == nil {
		return ""
	}
	return cmp.Or(f.Peer, f.LikelyPeer)
}

// An incident is the runs of a job that went wrong in the same way. A run stays in the incident of
// its first alarm, and the incident is over when all of them have returned. It is guarded by wd.mu.
type incident struct {
	id      string
	job     *Job
	cause   cause
	peer    string
	members map[*run]struct{}

	unsent  []*tally
	told    map[topic]bool
	urgent  bool // unsent has a topic that is not yet told
	stirred bool
	sendAt  instant
	foldGap backoff
	sender  *time.Timer

	// A crowd's incident lingers when it is empty: see linger.
	crowded bool
	grown   bool // a run has joined since it began to linger

	reminder    *time.Timer
	reminderGap backoff
}

// news is something that has happened to one run.
type news struct {
	event                     report.EventType
	outcome                   report.Outcome
	reminder, reset, critical bool
	detail                    string
}

// A topic is what can be folded into one event.
type topic struct {
	news
	cause  cause
	action string
	// hasPeer keeps runs whose peer is not known from blanking that of the rest.
	hasPeer bool
}

// A tally is an event being built up from many runs.
type tally struct {
	topic
	oldest   account
	findings []*diagnose.Finding
}

// record adds news of a run to its incident.
func (wd *Watchdog) record(r *run, n news, now instant) {
	t := r.trouble
	if t.incident == nil {
		t.incident = wd.incidentFor(r)
		t.incident.members[r], t.incident.grown = struct{}{}, true
		wd.dropSuspect(r.job)
	}
	inc := t.incident
	acct := accountOf(r, n, now)
	about := topic{n, causeOf(r, t.finding), acct.action, n.event != report.Ended && peerOf(t.finding) != ""}
	i := slices.IndexFunc(inc.unsent, func(t *tally) bool { return t.topic == about })
	if i < 0 {
		i = len(inc.unsent)
		inc.unsent = append(inc.unsent, &tally{topic: about, oldest: acct})
	}
	sum := inc.unsent[i]
	sum.findings = append(sum.findings, acct.finding)
	if acct.elapsed > sum.oldest.elapsed {
		sum.oldest = acct
	}

	switch n.event {
	case report.Ended:
		delete(inc.members, r)
	case report.Slow, report.Overrun, report.Unfinished:
		t.alarm = &acct
		if wd.outbox.wantsRuns && !n.reminder {
			wd.outbox.postRun(r, acct.event(inc.id, 1, acct.finding))
		}
	}
	if n.event == report.Overrun && inc.reminder == nil {
		wd.planReminder(inc)
	}
	if n.event != report.Ended && (!inc.told[about] || n.event == report.Unfinished) {
		inc.told[about], inc.urgent = true, true
	}
	wd.stir(inc)
}

func (wd *Watchdog) incidentFor(r *run) *incident {
	f := r.trouble.finding
	c, peer := causeOf(r, f), peerOf(f)
	open := wd.incidents[c]
	for _, inc := range open {
		if inc.peer == peer || inc.peer == manyPeers || inc.peer == "" || peer == "" {
			inc.peer = cmp.Or(inc.peer, peer)
			return inc
		}
	}
	if len(open) >= maxPeers {
		peer = manyPeers
	}
	inc := &incident{id: newIncidentID(), job: r.job, cause: c, peer: peer, members: map[*run]struct{}{}, told: map[topic]bool{}}
	wd.incidents[c] = append(open, inc)
	return inc
}

func (wd *Watchdog) stir(inc *incident) {
	if !inc.stirred {
		inc.stirred = true
		wd.stirred = append(wd.stirred, inc)
	}
}

// publish sends the news that should not wait, and sets a timer for the rest.
func (wd *Watchdog) publish(now instant) {
	for _, inc := range wd.stirred {
		inc.stirred = false
		switch {
		case len(inc.members) == 0 && !wd.linger(inc):
			wd.send(inc, now)
			wd.closeIncident(inc)
		case inc.urgent || inc.sendAt <= now:
			wd.send(inc, now)
		case inc.sender == nil:
			inc.sender = wd.after(inc.sendAt.sub(now), func(now instant) { wd.send(inc, now) })
		}
	}
	wd.stirred = nil
}

func (wd *Watchdog) send(inc *incident, now instant) {
	if inc.sender != nil {
		inc.sender.Stop()
		inc.sender = nil
	}
	if len(inc.unsent) == 0 {
		return
	}
	// An all-clear must come after the alarms that it clears.
	isEnd := func(t *tally) int {
		if t.event == report.Ended {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(inc.unsent, func(a, b *tally) int { return isEnd(a) - isEnd(b) })
	for _, sum := range inc.unsent {
		event := sum.oldest.event(inc.id, len(sum.findings), fold(sum.findings))
		if sum.event == report.Ended {
			event.Remaining = len(inc.members)
		} else {
			event.Blocks = inc.job.describeBlocked(now)
		}
		event = wd.outbox.post(event)
		if sum.critical && wd.onGiveUp != nil {
			go wd.callOnGiveUp(event)
		}
	}
	if now.sub(inc.sendAt) > inc.foldGap.gap {
		inc.foldGap = backoff{} // it has been quiet
	}
	inc.unsent, inc.urgent = nil, false
	inc.sendAt = now.add(inc.foldGap.next(firstFoldGap, lastFoldGap))
}

func fold(findings []*diagnose.Finding) *diagnose.Finding {
	folded := findings[0]
	if len(findings) > 1 {
		_ = contain(func() error {
			folded = new(diagnose.Fold(findings))
			return nil
		})
	}
	return folded
}

func (wd *Watchdog) callOnGiveUp(event report.Event) {
	wd.outbox.flush(giveUpFlush)
	if err := contain(func() error { wd.onGiveUp(event); return nil }); err != nil {
		wd.warn(event.Job, "Config.OnGiveUp failed: "+err.Error())
	}
}

func (wd *Watchdog) planReminder(inc *incident) {
	inc.reminder = wd.after(inc.reminderGap.nextReminder(), func(now instant) {
		if inc.reminder == nil {
			return
		}
		// Each reminder is told at once, and what was told of places long left is forgotten.
		clear(inc.told)
		for r := range inc.members {
			if r.trouble.overdue {
				wd.inspector.ask(&request{purpose: forReminder, run: r}, now)
			}
		}
		wd.planReminder(inc)
	})
}

func (wd *Watchdog) closeIncident(inc *incident) {
	if inc.reminder != nil {
		inc.reminder.Stop()
		inc.reminder = nil
	}
	delete(inc.job.lingering, inc)
	wd.incidents[inc.cause] = slices.DeleteFunc(wd.incidents[inc.cause], func(other *incident) bool { return other == inc })
	if len(wd.incidents[inc.cause]) == 0 {
		delete(wd.incidents, inc.cause)
	}
}

package report

import (
	"bytes"
	"fmt"
	"regexp"
	"time"
)

const (
	// blockBytes is more than an alert takes, however it is indented.
	blockBytes = 64 << 10
	// maxHeldBytes bounds a document, and a line with alerts in it.
	maxHeldBytes = 256 << 20
	// maxIdleBytes bounds a line in which no alert has appeared.
	maxIdleBytes = 16 << 20
	maxAlerts    = 100_000
)

// documentStart matches the first key of a document of ours, as written or with its keys sorted.
var documentStart = regexp.MustCompile(`^\s*\{\s*"(schema|sources|findings|events|incident_format|captures)"\s*:`)

// A collector is the writer that input is streamed through. It holds a document whole, but of a log
// only two blocks, and scans only those near an alert's mark: a large dump costs it one search.
type collector struct {
	held, previous []byte
	// lineEnd is where the last whole line of held ends.
	lineEnd int
	// started is set once the first block has shown whether the input is a document.
	started, document bool
	// near is set when the previous block had the mark.
	near    bool
	scanner alertScanner

	events []Event
	seen   map[alertKey]bool
	cut    int
	err    error
}

// alertKey tells apart alerts, so that one pasted twice or exported in two forms counts once.
type alertKey struct {
	kind                   EventType
	job, incident, summary string
	run                    uint64
	elapsed, late          time.Duration
	count, remaining       int
}

func (c *collector) Write(p []byte) (int, error) {
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		c.lineEnd = len(c.held) + i + 1
	}
	before := len(c.held)
	c.held = append(c.held, p...)
	if len(c.held) < blockBytes {
		return len(p), nil
	}
	c.start()
	switch {
	case len(c.held) > maxHeldBytes:
		c.err = fmt.Errorf("the report, or a line of alerts, is over %d MiB; export fewer, one to a line", maxHeldBytes>>20)
	case c.document:
	case c.lineEnd >= blockBytes:
		c.scanBlock(c.lineEnd)
	case before <= maxIdleBytes && len(c.held) > maxIdleBytes && !bytes.Contains(c.held[c.lineEnd:], []byte(alertMark)):
		c.scanBlock(len(c.held))
	}
	return len(p), c.err
}

func (c *collector) start() {
	if !c.started {
		c.started, c.document = true, documentStart.Match(c.held[:min(len(c.held), blockBytes)])
		c.scanner.found, c.seen = c.add, map[alertKey]bool{}
	}
}

// scanBlock passes on the first n bytes held. An alert may be spread over the edge of a block, so
// the blocks on both sides of one with the mark are scanned too.
func (c *collector) scanBlock(n int) {
	block, rest := c.held[:n], c.held[n:]
	marked := bytes.Contains(block, []byte(alertMark))
	if marked {
		c.scanner.scan(c.previous)
	}
	if marked || c.near {
		c.scanner.scan(block)
		block = block[:0]
	} else {
		c.scanner.end()
	}
	c.held, c.previous = append(c.previous[:0], rest...), block
	c.lineEnd, c.near = 0, marked
}

func (c *collector) add(e Event, cut bool) {
	key := alertKey{e.Type, e.Job, e.Incident, e.Summary, e.Run, e.Elapsed, e.Late, e.Count, e.Remaining}
	switch {
	case c.seen[key]:
	case len(c.events) == maxAlerts:
		c.err = fmt.Errorf("the log has over %s; export a shorter time, or one job", plural(maxAlerts, "alert"))
	default:
		c.seen[key], c.events = true, append(c.events, e)
		if cut {
			c.cut++
		}
	}
}

func (c *collector) report() (*Report, error) {
	if c.start(); c.document {
		if rep, err := decodeDocument(c.held); rep != nil || err != nil {
			return rep, err
		}
	}
	c.scanBlock(len(c.held))
	c.scanner.end()
	switch {
	case c.err != nil:
		return nil, c.err
	case len(c.events) == 0:
		return nil, ErrNotReport
	case c.cut > 0:
		rep := fromEvents(c.events, plural(c.cut, "alert")+" cut short; copy whole lines to see all of the diagnosis")
		rep.Sources[0].Truncated = true
		return rep, nil
	}
	return fromEvents(c.events), nil
}

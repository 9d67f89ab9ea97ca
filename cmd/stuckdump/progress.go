package main

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/words"
)

const (
	progressTick = 250 * time.Millisecond
	eraseLine    = "\r\x1b[K"
)

// progress keeps one line on a terminal up to date while sources are read. Quick work shows none.
type progress struct {
	total   int
	quit    chan struct{}
	drawing sync.WaitGroup

	mu     sync.Mutex
	unread []string
}

func startProgress(sources []inspect.Source, show bool) *progress {
	p := &progress{total: len(sources), quit: make(chan struct{})}
	for _, s := range sources {
		p.unread = append(p.unread, s.Name)
	}
	if show {
		p.drawing.Go(p.draw)
	}
	return p
}

func (p *progress) done(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.unread, name)
	p.unread = slices.Delete(p.unread, i, i+1)
}

func (p *progress) stop() {
	close(p.quit)
	p.drawing.Wait()
}

func (p *progress) draw() {
	start := time.Now()
	ticker := time.NewTicker(progressTick)
	defer ticker.Stop()
	for drawn := false; ; drawn = true {
		select {
		case <-ticker.C:
			line := []rune(words.Printable(p.line(time.Since(start))))
			// A line that wraps cannot be erased.
			if columns := width(os.Stderr); columns > 0 {
				line = line[:min(len(line), columns-1)]
			}
			fmt.Fprint(os.Stderr, eraseLine, string(line))
		case <-p.quit:
			if drawn {
				fmt.Fprint(os.Stderr, eraseLine)
			}
			return
		}
	}
}

func (p *progress) line(elapsed time.Duration) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := fmt.Sprintf("%v: ", elapsed.Truncate(time.Second))
	if p.total > 1 {
		line += fmt.Sprintf("%d of %d sources read, ", p.total-len(p.unread), p.total)
	}
	if len(p.unread) > 0 {
		return line + "reading " + p.unread[0]
	}
	return line + "merging"
}

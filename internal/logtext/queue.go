package logtext

import (
	"slices"
	"sync"
)

// A job is large because an idle core can take as long to wake as it takes to read this much.
const jobSize, maxJobs = 256 << 10, 4

// A queue lets its owner go on while another goroutine reads the text that it has added, in order.
// Less than a job of text starts no goroutine.
type queue struct {
	read func(Source, []byte)

	filling    job
	full, free chan job
	wake       chan struct{}
	worker     sync.WaitGroup
	// reading is held by whoever takes the jobs. That may be the owner, which so never waits for a core to wake.
	reading sync.Mutex
	// panicked is what read panicked with. It is raised again in the owner, whose caller can recover it.
	panicked any
}

// A job is some texts, one after another.
type job struct {
	text  []byte
	parts []jobPart
}

type jobPart struct {
	from       Source
	start, end int
}

// add copies text, to be read later. One large copy is much quicker than writing piecemeal to memory that another core has read.
func (q *queue) add(from Source, text []byte) {
	if len(q.filling.text)+len(text) > jobSize {
		q.submit()
	}
	j := &q.filling
	if len(j.text)+len(text) > batchSize {
		j.text = slices.Grow(j.text, max(0, jobSize-len(j.text)))
	}
	j.parts = append(j.parts, jobPart{from, len(j.text), len(j.text) + len(text)})
	j.text = append(j.text, text...)
}

func (q *queue) submit() {
	if q.wake == nil {
		q.full, q.free, q.wake = make(chan job, maxJobs), make(chan job, maxJobs), make(chan struct{}, 1)
		for range maxJobs - 1 {
			q.free <- job{}
		}
		q.worker.Go(func() {
			for range q.wake {
				q.readFull()
			}
		})
	}
	q.full <- q.filling
	select {
	case q.wake <- struct{}{}:
	default:
	}
	q.filling = <-q.free
}

func (q *queue) readFull() {
	q.reading.Lock()
	defer q.reading.Unlock()
	for len(q.full) > 0 {
		j := <-q.full
		q.readJob(&j)
		q.free <- j
	}
}

// readJob reads a job, and empties it.
func (q *queue) readJob(j *job) {
	defer func() {
		if value := recover(); value != nil {
			q.panicked = value
		}
		j.text, j.parts = j.text[:0], j.parts[:0]
	}()
	for _, p := range j.parts {
		if q.panicked == nil {
			q.read(p.from, j.text[p.start:p.end])
		}
	}
}

// wait returns once all that was added has been read.
func (q *queue) wait() {
	if len(q.filling.parts) == 0 {
		return // add always leaves something there
	}
	q.readFull()
	if q.readJob(&q.filling); q.panicked != nil {
		panic(q.panicked)
	}
}

// stop ends the goroutine, if one was started.
func (q *queue) stop() {
	if q.wake != nil {
		close(q.wake)
		q.worker.Wait()
	}
}

package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"time"
)

type fullChannel struct{ c chan int }

func (s *fullChannel) wait() { s.c <- 3 }

var _ = scene(func() {
	s := &fullChannel{make(chan int, 2)}
	s.c <- 1
	s.c <- 2
	go s.wait()
})

type nilChannel struct{ c chan int }

func (s *nilChannel) wait() { s.c <- 1 }

var _ = scene(func() { go new(nilChannel).wait() })

type mixedSelect struct{ in, out, none chan int }

func (s *mixedSelect) wait() {
	select {
	case <-s.in:
	case s.out <- 1:
	case <-s.none:
	case <-time.After(2 * time.Hour):
	}
}

var _ = scene(func() { go (&mixedSelect{in: make(chan int, 5), out: make(chan int)}).wait() })

type tickerLoop struct{}

func (*tickerLoop) wait() {
	for range time.NewTicker(3 * time.Hour).C {
	}
}

var _ = scene(func() { go new(tickerLoop).wait() })

type stoppedTimer struct{}

func (*stoppedTimer) wait() {
	t := time.NewTimer(time.Hour)
	t.Stop()
	<-t.C
}

var _ = scene(func() { go new(stoppedTimer).wait() })

type afterFunc struct{ c chan error }

func (s *afterFunc) wait() { <-s.c }

var _ = scene(func() {
	s := &afterFunc{make(chan error, 2)}
	time.AfterFunc(4*time.Hour, func() { s.c <- nil })
	go s.wait()
})

type bareDone struct{}

// wait has only the channel, of a grandchild of the context that has the deadline.
func (*bareDone) wait(done <-chan struct{}) { <-done }

var _ = scene(func() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Hour)
	keep(cancel)
	for i := 0; i < 20; i++ {
		ctx, cancel := context.WithCancel(context.WithValue(ctx, gate(nil), i))
		if keep(cancel); i == 13 {
			go new(bareDone).wait(ctx.Done())
		}
	}
})

type endlessContext struct{}

func (*endlessContext) wait() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	<-ctx.Done()
}

var _ = scene(func() { go new(endlessContext).wait() })

type sleeper struct{}

func (*sleeper) wait() { time.Sleep(6 * time.Hour) }

var _ = scene(func() { go new(sleeper).wait() })

type mutex struct {
	pad int32
	sync.Mutex
}

func (s *mutex) wait() { s.Lock() }

var _ = scene(func() {
	s := new(mutex)
	s.Lock()
	go s.wait()
})

type once struct{ sync.Once }

func (s *once) wait() { s.Do(hang) }

var _ = scene(func() {
	s, entered := new(once), make(gate)
	go s.Do(func() { entered.open(); hang() })
	entered.pass()
	go s.wait()
})

type writerBehindReaders struct{ sync.RWMutex }

func (s *writerBehindReaders) wait() { s.Lock() }

var _ = scene(func() {
	s := new(writerBehindReaders)
	s.RLock()
	s.RLock()
	go s.wait()
})

type writerBehindWriter struct{ sync.RWMutex }

func (s *writerBehindWriter) wait() { s.Lock() }

var _ = scene(func() {
	s := new(writerBehindWriter)
	s.Lock()
	go s.wait()
})

type readerBehindWriter struct{ sync.RWMutex }

func (s *readerBehindWriter) wait() { s.RLocker().Lock() }

var _ = scene(func() {
	s := new(readerBehindWriter)
	s.Lock()
	go s.wait()
})

type signals struct{}

func (*signals) wait() {
	c := make(chan os.Signal, 1)
	signal.Notify(c, os.Interrupt)
	<-c
}

var _ = scene(func() { go new(signals).wait() })

type poller struct{ done, other chan int }

func (s *poller) wait() {
	for timer := time.NewTimer(2 * time.Hour); ; timer.Reset(2 * time.Hour) {
		select {
		case <-s.done:
			return
		case <-timer.C:
		case <-s.other:
			return
		}
	}
}

var _ = scene(func() { go (&poller{done: make(chan int)}).wait() })

// idleLimit's loop goes round for a message, and not for the timer. It polls more often than that.
type idleLimit struct{ messages chan int }

func (s *idleLimit) wait() {
	for {
		select {
		case <-time.After(2 * time.Hour):
			keep(s)
		case <-time.After(3 * time.Hour):
			return
		case m := <-s.messages:
			keep(m)
		}
	}
}

var _ = scene(func() { go (&idleLimit{make(chan int)}).wait() })

// lateClose's timer calls a Close that may, by what its hook says, do nothing.
type lateClose struct {
	closed chan int
	hooks  map[string]func() bool
}

func (s *lateClose) wait() { <-s.closed }

func (s *lateClose) close() {
	if s.hooks["closing"]() {
		close(s.closed)
	}
}

var _ = scene(func() {
	s := &lateClose{closed: make(chan int)}
	time.AfterFunc(4*time.Hour, s.close)
	go s.wait()
})

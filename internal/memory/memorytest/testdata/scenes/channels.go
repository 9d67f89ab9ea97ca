package main

import (
	"errors"
	"sync"
	"time"
)

// workerPool's job has handed a closure to one of the standing workers.
type workerPool struct {
	tasks chan func()
}

func (s *workerPool) work() {
	for task := range s.tasks {
		task()
	}
}

func (s *workerPool) do(fn func() error) error {
	done := make(chan error, 1)
	s.tasks <- func() { done <- fn() }
	return <-done
}

func (s *workerPool) wait()            { s.do(s.cause) }
func (s *workerPool) cause() error     { hang(); return nil }
func (s *workerPool) otherJob()        { s.do(s.decoyTask) }
func (s *workerPool) decoyTask() error { hang(); return nil }
func (s *workerPool) decoyOwner()      { hang(); keep(s) }

var _ = scene(func() {
	s := &workerPool{make(chan func())}
	for i := 0; i < 4; i++ {
		go s.work()
	}
	go s.wait()
	go s.otherJob()
	go s.decoyOwner()
})

// requestByValue's worker has a copy of a struct, and replies from a callee.
type requestByValue struct{ requests chan request }

type request struct {
	id, name string
	at       time.Time
	sizes    [3]int
	reply    chan int
}

//go:noinline
func (r request) answer() { r.reply <- len(r.id) }

func (s *requestByValue) wait() {
	r := request{reply: make(chan int)}
	s.requests <- r
	<-r.reply
}

func (s *requestByValue) cause(quit chan bool) {
	for {
		select {
		case r := <-s.requests:
			hang()
			r.answer()
		case <-quit:
			return
		}
	}
}

var _ = scene(func() {
	s := &requestByValue{make(chan request)}
	go s.cause(make(chan bool))
	go s.wait()
})

// throughInterface's worker replies by a method that only its data can name.
type throughInterface struct{ tasks chan finisher }

type finisher interface{ finish(error) }

type future struct {
	err  error
	done chan struct{}
}

func (f *future) finish(err error) { f.err = err; close(f.done) }

func (s *throughInterface) wait() {
	f := &future{done: make(chan struct{})}
	s.tasks <- f
	<-f.done
}

func (s *throughInterface) cause() {
	for task := range s.tasks {
		hang()
		task.finish(nil)
	}
}

var _ = scene(func() {
	s := &throughInterface{make(chan finisher)}
	go s.cause()
	go s.wait()
})

type fullQueue struct {
	config *struct{ queue chan string }
	quit   chan struct{}
}

func (s *fullQueue) wait()          { s.config.queue <- "" }
func (s *fullQueue) decoyWaiter()   { s.config.queue <- "" }
func (s *fullQueue) decoyProducer() { hang(); s.config.queue <- "" }
func (s *fullQueue) decoyOwner()    { hang(); close(s.quit); close(s.config.queue) }

func (s *fullQueue) cause() {
	for {
		hang()
		select {
		case <-s.config.queue:
		case <-s.quit:
			return
		}
	}
}

func (s *fullQueue) decoyOtherQueue() {
	for {
		hang()
		<-s.config.queue
	}
}

var _ = scene(func() {
	newQueue := func() *fullQueue {
		s := &fullQueue{&struct{ queue chan string }{make(chan string, 1)}, make(chan struct{})}
		s.config.queue <- ""
		return s
	}
	s := newQueue()
	go s.wait()
	go s.cause()
	go s.decoyWaiter()
	go s.decoyProducer()
	go s.decoyOwner()
	go newQueue().decoyOtherQueue()
})

type globalQueue struct{}

var events = make(chan int)

func (*globalQueue) wait() { events <- 1 }

func (*globalQueue) cause() {
	for {
		hang()
		<-events
	}
}

var _ = scene(func() {
	go new(globalQueue).wait()
	go new(globalQueue).cause()
})

// queuedRequest's request is still in the buffer, behind one that hung the worker.
type queuedRequest struct{ queue chan *request }

func (s *queuedRequest) wait() {
	r := &request{reply: make(chan int, 1)}
	s.queue <- r
	<-r.reply
}

func (s *queuedRequest) cause() {
	for r := range s.queue {
		r.reply <- 0
	}
}

func (s *queuedRequest) decoyProducer() { hang(); s.queue <- nil }

var _ = scene(func() {
	s := &queuedRequest{make(chan *request, 8)}
	s.queue <- new(request)
	go s.cause()
	go s.wait()
	go s.decoyProducer()
})

type channelSemaphore struct{ slots chan struct{} }

func (s *channelSemaphore) with(fn func()) {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	fn()
}

func (s *channelSemaphore) wait()        { s.with(hang) }
func (s *channelSemaphore) decoyNotYet() { hang(); s.with(hang) }

func (s *channelSemaphore) cause(taken gate) {
	s.with(func() { taken.open(); hang() })
}

func (s *channelSemaphore) causeInLoop(taken gate) {
	for {
		s.slots <- struct{}{}
		taken.open()
		hang()
		<-s.slots
	}
}

func (s *channelSemaphore) decoyBetweenTurns(done gate) {
	for {
		s.slots <- struct{}{}
		<-s.slots
		done.open()
		hang()
	}
}

func (s *channelSemaphore) decoyFlagged(done gate) {
	s.slots <- struct{}{}
	held := true
	defer func() {
		if held {
			<-s.slots
		}
	}()
	<-s.slots
	held = false
	done.open()
	hang()
}

func (s *channelSemaphore) decoyReleasedEarly(done gate) {
	s.slots <- struct{}{}
	var once sync.Once
	release := func() { once.Do(func() { <-s.slots }) }
	defer release()
	release()
	done.open()
	hang()
}

var _ = scene(func() {
	s := &channelSemaphore{make(chan struct{}, 2)}
	for _, start := range []func(gate){s.decoyBetweenTurns, s.decoyReleasedEarly, s.decoyFlagged, s.cause, s.causeInLoop} {
		step := make(gate)
		go start(step)
		step.pass()
	}
	go s.wait()
	go s.decoyNotYet()
})

// deadWorkers has nobody on the other end, though others have its struct or once had its channel.
type deadWorkers struct{ parts chan int }

func (s *deadWorkers) wait() {
	for {
		s.parts <- 1
	}
}

func (s *deadWorkers) decoyOwner() { hang(); keep(s) }

func (s *deadWorkers) decoyFinished(parts chan int) {
	for range parts {
		if keep(nil); errors.New("down") != nil {
			break
		}
	}
	hang()
}

var _ = scene(func() {
	s := &deadWorkers{make(chan int, 4)}
	go s.wait()
	go s.decoyOwner()
	go s.decoyFinished(s.parts)
})

// throughRuntime's decoy has a timer, which leads to a processor, and from there to all that was lately written.
type throughRuntime struct{ timer *time.Timer }

func (s *throughRuntime) wait() {
	c := make(chan int)
	time.AfterFunc(time.Hour, func() { keep(len(c)) })
	c <- 1
}

func (s *throughRuntime) decoyWithTimer(lookUp func() chan int) {
	hang()
	<-lookUp()
	s.timer.Stop()
}

var _ = scene(func() {
	s := &throughRuntime{time.AfterFunc(time.Hour, hang)}
	go s.wait()
	go s.decoyWithTimer(nil)
})

// pendingMap's reader will look the channel up, so it can only be said to have it in reach.
type pendingMap struct{ pending map[int]*request }

func (s *pendingMap) wait(r *request) { <-r.reply }

func (s *pendingMap) cause() {
	for id := 0; ; id++ {
		hang()
		s.pending[id].reply <- 0
	}
}

var _ = scene(func() {
	s := &pendingMap{map[int]*request{}}
	for id := 0; id < 40; id++ {
		s.pending[id] = &request{reply: make(chan int)}
	}
	go s.wait(s.pending[17])
	go s.cause()
})

// onFailure's worker reports only an error, which it does not have yet.
type onFailure struct{ failures chan error }

func (s *onFailure) wait() { <-s.failures }

func (s *onFailure) cause() {
	var err error
	defer func() {
		if err != nil {
			s.failures <- err
		}
	}()
	hang()
	err = errors.New("down")
}

var _ = scene(func() {
	s := &onFailure{make(chan error)}
	go s.wait()
	go s.cause()
})

// subscribers has the waiter's channel second in a list.
type subscribers struct{ all []chan int }

func (s *subscribers) wait() { <-s.all[1] }

func (s *subscribers) cause() {
	hang()
	for _, c := range s.all {
		c <- 1
	}
}

var _ = scene(func() {
	s := &subscribers{[]chan int{make(chan int, 1), make(chan int)}}
	go s.wait()
	go s.cause()
})

// amongMany's job is with one of many workers that all have the same stack.
type amongMany struct{ job *request }

func (s *amongMany) wait() { <-s.job.reply }

func (s *amongMany) cause() {
	hang()
	s.job.reply <- 0
}

var _ = scene(func() {
	for i := 0; i < 200; i++ {
		s := &amongMany{&request{reply: make(chan int)}}
		go s.cause()
		if i == 150 {
			go s.wait()
		}
	}
})

// dispatcher has taken the request, and has yet to start the goroutine that will reply.
type dispatcher struct{}

func (s *dispatcher) wait(r *request) { <-r.reply }

func (s *dispatcher) cause(r *request) {
	hang()
	go func() { r.reply <- 0 }()
}

var _ = scene(func() {
	r := &request{reply: make(chan int)}
	go new(dispatcher).wait(r)
	go new(dispatcher).cause(r)
})

// registered's channel is for whichever goroutine looks it up next.
type registered struct{ ready chan int }

var registry sync.Map

func (s *registered) wait() {
	for {
		s.ready <- 1
	}
}

var _ = scene(func() {
	for i := 0; i < 5000; i++ {
		registry.Store(i, &registered{make(chan int, 1)})
	}
	s, _ := registry.Load(4321)
	go s.(*registered).wait()
})

// deepInServer's channel is at the end of a long list, which a server will hand to its next handler.
type deepInServer struct {
	next  *deepInServer
	ready chan int
}

func (s *deepInServer) wait() { s.ready <- 1 }

func (s *deepInServer) serve(handlers map[string]func(*deepInServer)) {
	hang()
	handlers["next"](s)
}

var _ = scene(func() {
	s := &deepInServer{ready: make(chan int)}
	go s.wait()
	for i := 0; i < 50; i++ {
		s = &deepInServer{next: s}
	}
	go s.serve(nil)
})

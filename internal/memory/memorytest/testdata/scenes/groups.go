package main

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
)

type children struct {
	name string
	wg   sync.WaitGroup
}

func (s *children) wait()          { s.wg.Wait() }
func (s *children) decoyWaiter()   { s.wg.Wait() }
func (s *children) cause()         { hang(); s.wg.Done() }
func (s *children) causeDeferred() { defer s.wg.Done(); hang() }
func (s *children) decoyNotAdded() { hang(); s.wg.Add(1); defer s.wg.Done(); hang() }

func (s *children) causeEndless() {
	defer s.wg.Done()
	for {
		hang()
	}
}

func (s *children) causeListed(times int) {
	for i := 0; i < times; i++ {
		defer func() { s.wg.Done() }()
	}
	hang()
}

func (s *children) decoyDone(done gate) {
	s.wg.Done()
	done.open()
	hang()
	keep(s.name)
}

func (s *children) decoyOtherGroup() { defer s.wg.Done(); hang() }

var _ = scene(func() {
	s, other, done := new(children), new(children), make(gate)
	s.wg.Add(5)
	other.wg.Add(1)
	go s.cause()
	go s.causeDeferred()
	go s.causeEndless()
	go s.causeListed(1)
	go s.decoyDone(done)
	go s.decoyNotAdded()
	go other.decoyOtherGroup()
	done.pass()
	go s.wait()
	go s.decoyWaiter()
})

type condition struct{ ready *sync.Cond }

func (s *condition) wait()       { s.ready.L.Lock(); s.ready.Wait() }
func (s *condition) cause()      { hang(); s.ready.Broadcast() }
func (s *condition) decoyOwner() { hang(); keep(s) }

var _ = scene(func() {
	s := &condition{sync.NewCond(new(sync.Mutex))}
	go s.wait()
	go s.cause()
	go s.decoyOwner()
})

type sqlPool struct{ db *sql.DB }

func (s *sqlPool) wait()       { s.db.Exec("") }
func (s *sqlPool) decoyOwner() { hang(); s.db.Close() }

func (s *sqlPool) causeInCall(step gate) { s.db.Exec("", stall(step)) }

func (s *sqlPool) causeWithTx(step gate) {
	tx, _ := s.db.Begin()
	defer tx.Rollback()
	step.open()
	hang()
}

func (s *sqlPool) decoyCommitted(step gate) {
	tx, _ := s.db.Begin()
	defer tx.Rollback()
	tx.Commit()
	step.open()
	hang()
}

func (s *sqlPool) decoyOtherPool(step gate) { s.db.Exec("", stall(step)) }

var _ = scene(func() {
	s, other := &sqlPool{sql.OpenDB(database{})}, &sqlPool{sql.OpenDB(database{})}
	s.db.SetMaxOpenConns(2)
	for _, start := range []func(gate){s.decoyCommitted, s.causeInCall, s.causeWithTx, other.decoyOtherPool} {
		step := make(gate)
		go start(step)
		step.pass()
	}
	go s.wait()
	go s.decoyOwner()
})

// A stall is an argument that hangs the call that it is given to.
type stall gate

func (s stall) Value() (driver.Value, error) { gate(s).open(); hang(); return nil, nil }

// A database is a driver, its connections and their transactions.
type database struct{ driver.Conn }

func (d database) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d database) Driver() driver.Driver                        { return nil }
func (d database) Begin() (driver.Tx, error)                    { return d, nil }
func (d database) Commit() error                                { return nil }
func (d database) Rollback() error                              { return nil }

func (d database) Exec(string, []driver.Value) (driver.Result, error) { return nil, nil }

// taskCounter's workers call Done for each task, so the idle one owes nothing.
type taskCounter struct {
	tasks chan func()
	wg    sync.WaitGroup
}

func (s *taskCounter) wait()      { s.wg.Wait() }
func (s *taskCounter) cause()     { s.work() }
func (s *taskCounter) decoyIdle() { s.work() }

func (s *taskCounter) work() {
	for task := range s.tasks {
		task()
		s.wg.Done()
	}
}

// causeDraining is idle too, but owes a Done for itself.
func (s *taskCounter) causeDraining() {
	for task := range s.tasks {
		task()
	}
	s.wg.Done()
}

var _ = scene(func() {
	s := &taskCounter{tasks: make(chan func())}
	s.wg.Add(2)
	go s.cause()
	s.tasks <- hang
	go s.decoyIdle()
	go s.causeDraining()
	go s.wait()
})

// fanOut's worker will add to the group before its own Done runs.
type fanOut struct{ wg sync.WaitGroup }

func (s *fanOut) wait() { s.wg.Wait() }

func (s *fanOut) cause() {
	defer s.wg.Done()
	s.start()
}

func (s *fanOut) decoyStarter() { s.start() }

func (s *fanOut) start() {
	hang()
	s.wg.Add(1)
	go s.wg.Done()
}

var _ = scene(func() {
	s := new(fanOut)
	s.wg.Add(1)
	go s.cause()
	go s.decoyStarter()
	go s.wait()
})

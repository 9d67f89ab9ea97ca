//go:build go1.26
// +build go1.26

package main

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

type groupGo struct{}

func (s *groupGo) cause() { hang() }

func (s *groupGo) wait() {
	var wg sync.WaitGroup
	wg.Go(s.cause)
	go s.decoyChild()
	wg.Wait()
}

func (s *groupGo) decoyChild() { hang() }

var _ = scene(func() { go new(groupGo).wait() })

type errGroup struct{}

func (s *errGroup) cause() error      { hang(); return nil }
func (s *errGroup) decoyChild() error { hang(); return nil }

func (s *errGroup) wait() {
	g, _ := errgroup.WithContext(context.Background())
	g.Go(s.cause)
	new(errgroup.Group).Go(s.decoyChild)
	g.Wait()
}

var _ = scene(func() { go new(errGroup).wait() })

type errGroupLimit struct{}

func (s *errGroupLimit) cause() error { hang(); return nil }

func (s *errGroupLimit) wait() {
	var g errgroup.Group
	g.SetLimit(1)
	g.Go(s.cause)
	g.Go(s.cause)
}

var _ = scene(func() { go new(errGroupLimit).wait() })

type weighted struct{ sem *semaphore.Weighted }

func (s *weighted) with(fn func()) {
	if s.sem.Acquire(context.Background(), 2) == nil {
		defer s.sem.Release(2)
		fn()
	}
}

func (s *weighted) wait()            { s.with(hang) }
func (s *weighted) decoyWaiter()     { s.with(hang) }
func (s *weighted) decoyNotYet()     { hang(); s.with(hang) }
func (s *weighted) cause(taken gate) { s.with(func() { taken.open(); hang() }) }

var _ = scene(func() {
	s, taken := &weighted{semaphore.NewWeighted(3)}, make(gate)
	go s.cause(taken)
	taken.pass()
	go s.wait()
	go s.decoyWaiter()
	go s.decoyNotYet()
})

func lead(g *singleflight.Group, key string, leading gate) {
	g.Do(key, func() (interface{}, error) { leading.open(); hang(); return nil, nil })
}

type flight struct{ singleflight.Group }

func (s *flight) wait()                      { s.Do("key", nil) }
func (s *flight) decoyWaiter()               { s.Do("key", nil) }
func (s *flight) cause(leading gate)         { lead(&s.Group, "key", leading) }
func (s *flight) decoyOtherKey(leading gate) { lead(&s.Group, "other", leading) }

var _ = scene(func() {
	s, leading := new(flight), make(gate)
	go s.cause(leading)
	go s.decoyOtherKey(make(gate))
	leading.pass()
	go s.wait()
	go s.decoyWaiter()
})

type flightChannel struct{ singleflight.Group }

func (s *flightChannel) wait()                      { <-s.DoChan("key", nil) }
func (s *flightChannel) cause(leading gate)         { lead(&s.Group, "key", leading) }
func (s *flightChannel) decoyOtherKey(leading gate) { lead(&s.Group, "other", leading) }

var _ = scene(func() {
	s, leading := new(flightChannel), make(gate)
	go s.cause(leading)
	go s.decoyOtherKey(make(gate))
	leading.pass()
	go s.wait()
})

package main

import (
	"context"
	"math/rand"
	"runtime"
	"runtime/pprof"
	"sync/atomic"
	"syscall"
	"time"
)

// churn starts and ends goroutines, whose stacks grow, shrink and are used again for other calls.
// A possible stack has only left or only right in it, with depths that count up by one.
func churn() {
	steps = [2]func(int, int) int{left, right}
	for i := 0; i < 32; i++ {
		go func() {
			for done := make(chan struct{}); ; <-done {
				go pprof.Do(context.Background(), pprof.Labels("job", "churn"), func(context.Context) {
					for round := 0; round < 20; round++ {
						// Few depths and pauses, so that a goroutine often comes back to the same stack pointer.
						steps[rand.Intn(2)]([]int{8, 8, 8, 8, 40, 300}[rand.Intn(6)], rand.Intn(8))
					}
					done <- struct{}{}
				})
			}
		}()
	}
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			runtime.GC()
		}
	}()
}

// steps makes the calls indirect, and left and right have frames of one size, so that a mix of the
// two would pass for a stack.
var steps [2]func(depth, how int) int

func left(depth, how int) int {
	if depth == 0 {
		return pause(how)
	}
	return steps[0](depth-1, how) + depth
}

func right(depth, how int) int {
	if depth == 0 {
		return pause(how)
	}
	return steps[1](depth-1, how) + depth
}

//go:noinline
func pause(how int) int {
	switch how {
	case 0:
		time.Sleep(time.Millisecond)
	case 1, 2:
		syscall.Nanosleep(&syscall.Timespec{Nsec: 1}, nil)
	default:
		runtime.Gosched()
	}
	return how
}

// parkMany parks goroutines at a spread of depths, beside one that measures how long the process stalls.
func parkMany(size int) {
	for i := 0; i < size; i++ {
		go recurse(i % 16)
	}
	go func() {
		for last := time.Now(); ; {
			time.Sleep(time.Millisecond)
			now := time.Now()
			if stall := int64(now.Sub(last) - time.Millisecond); stall > atomic.LoadInt64(&longestStall) {
				atomic.StoreInt64(&longestStall, stall)
			}
			last = now
		}
	}()
}

var longestStall int64

func takeLongestStall() time.Duration {
	time.Sleep(5 * time.Millisecond) // for a stall that has just ended to be noted
	return time.Duration(atomic.SwapInt64(&longestStall, 0))
}

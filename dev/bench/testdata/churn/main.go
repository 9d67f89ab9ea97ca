// Churn keeps 10,000 goroutines, and replaces each after a few seconds. Every goroutine has a label
// and a channel of its own, some have connections, and some hang on a lock for a while under a job's
// name that is never used again. It prints a line once all are there, and exits when its input ends.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"time"
)

const goroutines = 10_000

var serial atomic.Int64

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go serve(listener)
	for i := range goroutines {
		switch {
		case i < 5:
			start("job", hang)
		case i < 100:
			start("request", func() { call(listener.Addr()) })
		default:
			start("request", func() { descend(rand.N(8)) })
		}
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// start runs work on a new goroutine, which then starts its own successor.
func start(label string, work func()) {
	go pprof.Do(context.Background(), pprof.Labels(label, fmt.Sprint("n", serial.Add(1))), func(context.Context) {
		work()
		start(label, work)
	})
}

func lifetime() time.Duration { return 2*time.Second + rand.N(6*time.Second) }

func hang() {
	var mu sync.Mutex
	mu.Lock()
	time.AfterFunc(lifetime(), mu.Unlock)
	mu.Lock()
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
		return
	}
	done := make(chan struct{})
	time.AfterFunc(lifetime(), func() { close(done) })
	<-done
}

func call(server net.Addr) {
	conn, err := net.Dial("tcp", server.String())
	if err != nil {
		log.Fatal(err)
	}
	_, _ = io.Copy(io.Discard, conn)
	conn.Close()
}

func serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		time.AfterFunc(lifetime(), func() { conn.Close() })
	}
}

package main

import (
	"context"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/dev/recorder/internal/server"
)

// A hangCase is a client that blocks, and the right diagnosis of it.
type hangCase struct {
	name   string
	server server.Server
	// play sets its client up, calls stall or mark on the scene, and makes the call that blocks.
	play func(context.Context, *scene) error
	want label
	note string
}

func allCases() []hangCase {
	return slices.Concat(httpCases, grpcCases, postgresCases, mysqlCases, redisCases, mongoCases, kafkaCases,
		amqpCases, natsCases, sshCases, standardCases, websocketCases, syncCases, tlsCases, olderCases, undescribedCases)
}

// A label is the part of a case's truth that follows from how it was built, and is not measured.
type label struct {
	// Verdict is the one due once the wait is old. Where it is waiting, nothing in the dump may be stuck.
	Verdict  string `json:"verdict"`
	Kind     string `json:"kind"`
	Protocol string `json:"protocol"`
	RootKind string `json:"root_kind,omitempty"`
	// Shared is set when other callers use the connection too, so that it must never be reset.
	Shared bool `json:"shared,omitempty"`
	// CtxVaries is set when the stack does not show whether cancelling frees the call.
	CtxVaries bool `json:"ctx_varies,omitempty"`
}

// stuck labels an operation that is meant to end.
func stuck(kind, protocol string) label {
	return label{Verdict: "stuck", Kind: kind, Protocol: protocol}
}

// waiting labels a wait that may be endless by design.
func waiting(kind, protocol string) label {
	return label{Verdict: "waiting", Kind: kind, Protocol: protocol}
}

func (l label) shared() label {
	l.Shared = true
	return l
}

func (l label) ctxVaries() label {
	l.CtxVaries = true
	return l
}

func (l label) behind(kind string) label {
	l.RootKind = kind
	return l
}

// must ends the subject if a case cannot be set up.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// errOf drops the result of a call that is made only to block.
func errOf[T any](_ T, err error) error { return err }

// chunk is for a case that writes until the buffers on the way to its peer are full.
var chunk = make([]byte, 512<<10)

// bulk is more than the buffers of a loopback connection hold.
func bulk() []byte { return make([]byte, 15<<20) }

// until waits for another goroutine of the case to get into position.
func until(ready func() bool) {
	for !ready() {
		time.Sleep(10 * time.Millisecond)
	}
}

// never is what a case with only idle clients waits on.
var never = make(chan struct{})

// Command scenes hangs in many ways, among decoys, until its input ends. Each scene is a type. Its
// goroutines are known by its methods: wait is the one that is stuck, and those named decoy have no
// part in that. It keeps to what Go 1.13 can compile.
package main

import (
	"fmt"
	"io"
	"io/ioutil"
	"os"
	"time"
)

var scenes []func()

func scene(start func()) bool {
	scenes = append(scenes, start)
	return true
}

func main() {
	for _, start := range scenes {
		start()
	}
	fmt.Print("\x00") // the answer to the first question
	io.Copy(ioutil.Discard, os.Stdin)
}

// hang is a call that the compiler takes to return.
//
//go:noinline
func hang() { time.Sleep(time.Hour) }

//go:noinline
func keep(interface{}) {}

// A gate puts a scene's steps in order.
type gate chan struct{}

func (g gate) open() { close(g) }

//go:noinline
func (g gate) pass() { <-g }

// ballast is too much to go through, if it is asked for.
var ballast []*int

func init() {
	if os.Getenv("BALLAST") != "" {
		ballast = make([]*int, 8<<20)
	}
}

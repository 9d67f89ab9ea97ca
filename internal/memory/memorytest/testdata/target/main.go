// Command target is a process to be read. It compiles with Go 1.13 and later. It answers a
// question on each line of its input, and ends each answer with a zero byte.
package main

import (
	"bufio"
	"fmt"
	"io/ioutil"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"time"
)

func main() { serve(os.Args[1:]) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func serve(args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	peer := listener.Addr().String()
	conn, err := net.Dial("tcp", peer)
	check(err)
	go readSocket(conn)
	go acceptAndIgnore(listener)
	size, _ := strconv.Atoi(args[len(args)-1])
	switch args[0] {
	case "quiet":
		for _, wait := range waits {
			go wait()
		}
	case "spin":
		go spin()
	case "churn":
		churn()
	case "deep":
		go recurse(size)
	case "many":
		parkMany(size)
	}
	for questions := bufio.NewScanner(os.Stdin); questions.Scan(); fmt.Print("\x00") {
		switch questions.Text() {
		case "peer":
			fmt.Print(peer)
		case "traceback":
			check(pprof.Lookup("goroutine").WriteTo(os.Stdout, 2))
		case "collect":
			runtime.GC()
			runtime.GC()
		case "leaks":
			check(pprof.Lookup("goroutineleak").WriteTo(ioutil.Discard, 0))
		case "stall":
			fmt.Print(takeLongestStall())
		}
	}
}

func readSocket(conn net.Conn) {
	_, err := conn.Read(make([]byte, 1))
	panic(err)
}

var accepted []net.Conn

func acceptAndIgnore(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		check(err)
		accepted = append(accepted, conn)
	}
}

var spins int

func spin() {
	for {
		spins++
	}
}

func sleep() { time.Sleep(1000 * time.Hour) }

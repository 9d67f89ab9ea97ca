// Pileup shows a thousand requests that pile up on an upstream with no timeout. They are one
// incident, with a count and the peer. New requests to that route then fail fast while other routes
// keep serving, and the route reopens by itself when the upstream answers again.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/stuckdump/stuckdump/examples/internal/demo"
	"github.com/stuckdump/stuckdump/internal/hangtest"
	"github.com/stuckdump/stuckdump/watchdog"
	"github.com/stuckdump/stuckdump/watchdog/httpwatch"
)

var upstream = hangtest.NewSilent()

func serveRates(w http.ResponseWriter, _ *http.Request) {
	response, err := http.Get(upstream.URL + "/rates") // hangs here
	if err != nil {
		http.Error(w, "no rates", http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	_, _ = io.Copy(w, response.Body)
}

func main() {
	config := demo.Config()
	// Proving the peer takes a full dump, and this process holds the clients and the upstream too.
	config.PauseBudget = 500 * time.Millisecond
	wd := watchdog.New(config)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /rates/{currency}", serveRates)
	mux.HandleFunc("GET /about", func(http.ResponseWriter, *http.Request) {})
	service := httptest.NewServer(httpwatch.Mux(wd, mux, watchdog.Spec{Deadline: 2 * time.Second, MaxOverdue: 100}))

	fmt.Println("1,000 requests arrive, and the upstream at", upstream.Addr, "answers none.")
	for range 1000 {
		go get(service.URL + "/rates/eur")
	}
	for overdue(wd) < 100 {
		time.Sleep(100 * time.Millisecond)
	}
	time.Sleep(1500 * time.Millisecond) // for the alert to come first on the screen
	fmt.Println("GET /rates/usd:", get(service.URL+"/rates/usd"))
	fmt.Println("GET /about:", get(service.URL+"/about"))

	fmt.Println("The upstream answers again, though not the requests that already hang.")
	upstream.SetSilent(false)
	for get(service.URL+"/rates/usd") != "200 OK" {
		time.Sleep(250 * time.Millisecond)
	}
	fmt.Println("GET /rates/usd: 200 OK")

	upstream.Close()
	service.Close()
	if err := wd.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func get(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return response.Status
}

func overdue(wd *watchdog.Watchdog) (runs int) {
	for _, job := range wd.Status().Jobs {
		runs += job.Overdue
	}
	return runs
}

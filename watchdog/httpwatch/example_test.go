package httpwatch_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/stuckdump/stuckdump/watchdog"
	"github.com/stuckdump/stuckdump/watchdog/httpwatch"
)

func serveInvoice(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintln(w, "invoice", r.PathValue("id"))
}

func ExampleMux() {
	wd := watchdog.New(watchdog.Config{})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /invoices/{id}", serveInvoice)

	handler := httpwatch.Mux(wd, mux, watchdog.Spec{Deadline: 30 * time.Second, Cancel: true, MaxOverdue: 100})

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/invoices/7", nil))
	fmt.Print(response.Body)
	fmt.Println(wd.Status().Jobs[0].Name)
	// Output:
	// invoice 7
	// GET /invoices/{id}
}

func ExampleRoute() {
	wd := watchdog.New(watchdog.Config{})
	mux := http.NewServeMux()

	// A download may take any time, as long as it keeps moving.
	mux.Handle("GET /exports/", httpwatch.Route(wd, watchdog.Spec{MaxSilence: time.Minute}, http.FileServer(http.Dir("."))))

	mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/exports/march.csv", nil))
	fmt.Println(wd.Status().Jobs[0].Name)
	// Output: GET /exports/
}

package stuckdump_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump"
	"github.com/stuckdump/stuckdump/stackdump"
)

const savedDump = `goroutine 54 [select, 5 minutes]:
net/http.(*persistConn).roundTrip(0xc000180000, 0xc000182000)
	net/http/transport.go:2911 +0x83d
net/http.(*Client).Do(...)
	net/http/client.go:592
main.syncInvoices({0x18ec1d8, 0xc000190000})
	example.com/billing/sync.go:66 +0x65
`

func ExampleDiagnose() {
	dump, err := stackdump.Parse(strings.NewReader(savedDump))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range stuckdump.Diagnose(dump, time.Minute) {
		fmt.Println(f.Verdict, f.Kind, f.Protocol)
		fmt.Println(f.Summary)
	}
	// Output:
	// stuck net-read http
	// network read: waiting for HTTP response headers, at main.syncInvoices (sync.go:66)
}

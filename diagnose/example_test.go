package diagnose_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

const traceback = `goroutine 54 [select, 5 minutes]:
net/http.(*persistConn).roundTrip(0xc000180000, 0xc000182000)
	net/http/transport.go:2911 +0x83d
net/http.(*Client).Do(...)
	net/http/client.go:592
main.syncInvoices({0x18ec1d8, 0xc000190000})
	example.com/billing/sync.go:66 +0x65
`

func ExampleProcess() {
	dump, err := stackdump.Parse(strings.NewReader(traceback))
	if err != nil {
		log.Fatal(err)
	}
	result := diagnose.Process(diagnose.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute})
	for _, f := range result.Findings {
		fmt.Println(f.Verdict, f.Kind, f.Protocol)
		fmt.Println(f.Summary)
	}
	// Output:
	// stuck net-read http
	// network read: waiting for HTTP response headers, at main.syncInvoices (sync.go:66)
}

func ExampleMerge() {
	dump, err := stackdump.Parse(strings.NewReader(traceback))
	if err != nil {
		log.Fatal(err)
	}
	hung := diagnose.Process(diagnose.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute})
	merged := diagnose.Merge([]string{"pod-a", "pod-b", "pod-c"}, []diagnose.Result{hung, {}, hung})
	fmt.Println(merged.Findings[0].Site.Func, merged.Findings[0].Sources)
	// Output: main.syncInvoices [pod-a pod-c]
}

package stackdump_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/stuckdump/stuckdump/stackdump"
)

func ExampleParse() {
	dump, err := stackdump.Parse(strings.NewReader(`goroutine 7 [chan receive, 12 minutes] {job: export}:
main.export(0xc000012345)
	billing/export.go:41 +0x1d
created by main.main in goroutine 1
	billing/main.go:12 +0x25
`))
	if err != nil {
		log.Fatal(err)
	}
	g := dump.Goroutines[0]
	fmt.Println(g.Labels["job"], g.State, g.Wait, g.Stack.Frames[0].Func)
	// Output: export chan receive 12m0s main.export
}

func ExampleParseAll() {
	processes, err := stackdump.ParseAll(strings.NewReader(`web-1 | goroutine 1 [select]:
web-2 | goroutine 1 [IO wait]:
web-1 | main.main()
web-2 | main.main()
web-1 | 	billing/main.go:12 +0x25
web-2 | 	billing/main.go:30 +0x4f
`))
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range processes {
		fmt.Println(p.Name, p.Samples[0].Goroutines[0].State)
	}
	// Output:
	// web-1 select
	// web-2 IO wait
}

package render

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/findingtest"
)

func TestPprof(t *testing.T) {
	many := findingtest.Read()
	many.Count = 1000
	var out bytes.Buffer
	if err := Pprof(&out, oneProcess(many, findingtest.Group(), diagnose.Finding{Kind: diagnose.Unknown, Count: 1})); err != nil {
		t.Fatal(err)
	}
	p := must(profile.Parse(&out)) // This is how go tool pprof opens and validates a file.
	if len(p.Sample) != 3 || len(p.Sample[2].Location) == 0 {
		t.Fatalf("got %v", p)
	}
	sample, want := p.Sample[0], map[string][]string{
		"verdict": {"stuck"}, "kind": {"net-read"}, "protocol": {"http"}, "job": {"sync-invoices"},
		"site": {"main.syncInvoices"}, "peer": {"127.0.0.1:8443"},
	}
	if sample.Value[0] != 1000 || !reflect.DeepEqual(sample.Label, want) || len(sample.Location) != len(many.Stack) {
		t.Fatalf("got %v", p)
	}
	for i, loc := range sample.Location {
		if got, want := loc.Line[0], many.Stack[i]; got.Function.Name != want.Func || got.Function.Filename != want.File || int(got.Line) != want.Line {
			t.Errorf("findingtest.Frame %d is %v at %d, want %v", i, got.Function, got.Line, want)
		}
	}
}

// Package jobname names the jobs of schedulers whose own names are missing or may repeat.
// It imports only the standard library.
package jobname

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
)

// Of returns the name of a function, such as "billing.syncInvoices", or of another value's type.
func Of(job any) string {
	value := reflect.ValueOf(job)
	if value.Kind() != reflect.Func || value.IsNil() {
		return strings.TrimPrefix(fmt.Sprintf("%T", job), "*")
	}
	symbol := runtime.FuncForPC(value.Pointer()).Name()
	return strings.TrimSuffix(path.Base(symbol), "-fm") // the suffix marks a method value
}

// A Set keeps names apart: two entries under one name would be one job with one schedule.
type Set map[string]struct{}

// Claim returns name, or if that is taken the first free one of "name #2", "name #3" and so on.
func (s Set) Claim(name string) string {
	free := name
	for n := 2; ; n++ {
		if _, taken := s[free]; !taken {
			s[free] = struct{}{}
			return free
		}
		free = fmt.Sprintf("%s #%d", name, n)
	}
}

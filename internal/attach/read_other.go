//go:build !(linux && amd64)

package attach

import (
	"context"
	"fmt"
	"runtime"

	"github.com/stuckdump/stuckdump/stackdump"
)

// Read refuses, because it needs Linux on amd64.
func Read(_ context.Context, pid int) (*stackdump.Dump, error) {
	return nil, fmt.Errorf("reading process %d needs linux/amd64, and this is %s/%s: %s",
		pid, runtime.GOOS, runtime.GOARCH, otherWays)
}

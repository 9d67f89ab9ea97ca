package report

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// NewZapSink returns a sink that logs one entry for each event. The entries have no caller and no
// stack trace, which would be the watchdog's own, and are exempt from the logger's sampling.
// The sink is a [Flusher] that calls the logger's Sync.
func NewZapSink(logger *zap.Logger) Sink {
	never := zap.LevelEnablerFunc(func(zapcore.Level) bool { return false })
	return zapSink{logger.WithOptions(zap.WithCaller(false), zap.AddStacktrace(never))}
}

type zapSink struct{ logger *zap.Logger }

var zapLevels = map[slog.Level]zapcore.Level{
	slog.LevelInfo:  zapcore.InfoLevel,
	slog.LevelWarn:  zapcore.WarnLevel,
	slog.LevelError: zapcore.ErrorLevel,
}

func (s zapSink) Emit(e Event) error {
	level := zapLevels[e.Level()]
	if !s.logger.Core().Enabled(level) {
		return nil
	}
	entry := s.check(level, e.Type.message())
	if entry == nil {
		return fmt.Errorf("logging event %s: the logger refuses it; check the logger's filters", e.Type)
	}
	if !e.Time.IsZero() {
		entry.Time = e.Time
	}
	attrs := e.fields()
	fields := make([]zap.Field, len(attrs))
	for i, a := range attrs {
		fields[i] = zap.Any(a.Key, a.Value.Any())
	}
	// zap does not return a failed write: it describes it to the entry's ErrorOutput.
	var failure bytes.Buffer
	entry.ErrorOutput = zapcore.AddSync(&failure)
	entry.Write(fields...)
	if failure.Len() > 0 {
		return fmt.Errorf("logging event %s: %s", e.Type, strings.TrimSpace(failure.String()))
	}
	return nil
}

// zapChecks numbers the entries of all sinks, which may share a logger.
var zapChecks atomic.Uint64

// check gets an entry past the logger's sampler, without delay and with its levels and tees intact.
// The sampler counts entries by a hash of the message given to Check, so each is checked under a
// message of its own and then written under the constant one.
func (s zapSink) check(level zapcore.Level, message string) *zapcore.CheckedEntry {
	// A hash can fall on a counter that a flood of the program's own entries has used up.
	const attempts = 128
	for range attempts {
		if entry := s.logger.Check(level, message+" #"+strconv.FormatUint(zapChecks.Add(1), 10)); entry != nil {
			entry.Message = message
			return entry
		}
	}
	return nil
}

func (s zapSink) Flush() error {
	if err := s.logger.Sync(); !cannotSync(err) {
		return err
	}
	return nil
}

// cannotSync reports whether err says only that outputs are terminals or pipes, which have no fsync.
func cannotSync(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			if !cannotSync(err) {
				return false
			}
		}
		return true
	}
	const windowsInvalidHandle = syscall.Errno(6)
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return false
	}
	return errno == syscall.EINVAL || errno == syscall.ENOTTY || errno == syscall.ENOTSUP ||
		runtime.GOOS == "darwin" && errno == syscall.EBADF ||
		runtime.GOOS == "windows" && errno == windowsInvalidHandle
}

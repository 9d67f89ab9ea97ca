package watchdog

import "sync"

// A signal wakes all who are waiting for something to change. Its zero value is ready.
type signal struct {
	mu      sync.Mutex
	changed chan struct{}
}

// next returns a channel that the next notify closes. Call it before testing the condition.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

package watchdog

import "context"

// One run in proxySampling offers its parent context for a proxy, which costs too much to do for each.
const proxySampling = 64

// A parentProxy stands between a context that many runs share, such as a program's own, and the runs
// of one shard. A child joins and leaves its parent under the parent's lock, which all cores would
// otherwise contend for. The proxy is an ordinary child, so a cancel passes through it at once.
type parentProxy struct {
	context.Context
	cancel context.CancelFunc
	done   <-chan struct{}
	// parent is package context's own part of the shared context. The rest may be the caller's, and
	// must not be used once its run has returned.
	parent     context.Context
	parentDone <-chan struct{}
	// users counts the runs under it and the shard that offers it. It is guarded by that shard's lock.
	users int
}

// newParentProxy returns nil unless parent is cancelled by package context.
func newParentProxy(parent context.Context) *parentProxy {
	own, ok := parent.Value(cancelKey).(context.Context)
	if !ok || own.Done() != parent.Done() {
		return nil
	}
	p := &parentProxy{parent: own, parentDone: own.Done(), users: 1}
	p.Context, p.cancel = context.WithCancel(own)
	p.done = p.Done()
	return p
}

func (p *parentProxy) release() {
	if p == nil {
		return
	}
	if p.users--; p.users == 0 {
		p.cancel()
	}
}

// offerParent makes a proxy for parent, unless the shard has a live one. A request's own context soon
// ends and is replaced, so the one that stays is long-lived.
func (s *shard) offerParent(parent context.Context) {
	p := newParentProxy(parent)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.proxy == nil || s.proxy.parent.Err() != nil {
		s.proxy, p = p, s.proxy
	}
	p.release()
}

// dropProxy lets go of the shared context, and of the values in it. It needs the shard's lock.
func (s *shard) dropProxy() {
	s.proxy.release()
	s.proxy = nil
}

// joinProxy makes r's canceler now if the shard has a proxy for its parent. It needs the shard's
// lock, and calls no code of the caller's.
func (s *shard) joinProxy(r *run, parentDone <-chan struct{}) {
	if p := s.proxy; p != nil && p.parentDone == parentDone && p.parent.Err() == nil {
		p.users++
		r.proxy = p
		r.canceler.Context, r.canceler.cancel = context.WithCancelCause((*runParent)(r))
	}
}

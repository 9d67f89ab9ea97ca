package diagnose

// findMultiplexers applies the general rule for clients that have no row and share a connection: a
// caller that waits for a signal inside a package whose own goroutine is on a socket waits for the peer.
func (a *analysis) findMultiplexers() {
	onNetwork := map[string]park{}
	for _, k := range a.classes {
		if k.foreign && k.background && k.park&onSocket != 0 && k.row.library == "" {
			for _, s := range k.symbols {
				if s.origin == dependency {
					onNetwork[s.pkg] |= k.park
				}
			}
		}
	}
	rules := map[string]*rule{}
	for _, k := range a.classes {
		if k.background || k.row.library != "" || k.inner >= k.reach || k.park&(onChannel|onCond|onHidden) == 0 {
			continue
		}
		pkg := k.symbols[k.inner].pkg
		if ways := onNetwork[pkg]; ways == 0 || k.park == onSend && ways&onWrite == 0 {
			continue
		}
		if rules[pkg] == nil {
			rules[pkg] = multiplexerRule(pkg, onNetwork[pkg])
		}
		k.row, k.rule = rules[pkg], rules[pkg]
		for _, w := range k.members {
			w.phase, w.phaseNote = k.rule, "No rule describes this library: the wait is inferred from its own goroutine, which is blocked on a socket."
		}
	}
}

func multiplexerRule(pkg string, ways park) *rule {
	r := &rule{library: pkg, kind: NetRead, what: "waiting for the peer, inside a client that shares its connection", span: endless, honours: NotKnown, conn: shared, fix: generalRule(onRead).fix}
	write := &rule{kind: NetWrite, what: "waiting for the peer to read, inside a client that shares its connection", fix: generalRule(onWrite).fix}
	if ways == onWrite {
		r = r.amended(write)
	}
	own := frames{pkg + ".*"}
	r.helpers = []helper{
		{in: own, on: onWrite, link: sameReceiver, phase: write},
		{in: own, on: onRead, link: sameReceiver},
		{in: own, on: onSocket, link: anyOne},
	}
	return r
}

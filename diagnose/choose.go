package diagnose

// chooseRule finds the row for a class, and completes it from the general rule and from the
// libraries further out on the stack.
func (c *classifier) chooseRule(k *class) {
	region := k.symbols[:k.reach]
	general := generalRule(k.park)
	k.row, k.anchor = k.nearestRow(func(s *symbol) []*rule { return s.rules })
	if k.described = k.row != nil; !k.described {
		k.row, k.anchor = k.nearestRow(func(s *symbol) []*rule { return s.blocks })
	}
	if k.row == nil {
		k.row, k.anchor = general, k.inner
	}
	k.rule = general
	if k.row != general {
		k.rule = c.amend(c.amend(general, &describedDefaults), k.row)
	}
	if k.row == general && k.park&onSocket != 0 && k.nearestDependency() == "" {
		k.rule = c.amend(general, bareSocket[k.park])
	}
	if k.rule.kind.network() && k.rule.protocol == "" {
		c.inherit(k)
	}
	for _, s := range region {
		for _, r := range s.rules {
			if r.over != "" && r.over == k.row.library && k.fits(r) {
				k.rule = c.amend(k.rule, r)
				return
			}
		}
	}
}

// describedDefaults undo what the general rules assume of a bare socket.
var describedDefaults = rule{conn: shared}

// nearestRow picks the library of the matching row nearest the wait, and then its first matching row.
func (k *class) nearestRow(rowsOf func(*symbol) []*rule) (best *rule, anchor int) {
	for i, s := range k.symbols[:k.reach] {
		for _, r := range rowsOf(s) {
			if r.over == "" && (best == nil || r.library == best.library && rowOrder[r] < rowOrder[best]) && k.fits(r) {
				best, anchor = r, i
			}
		}
	}
	return best, anchor
}

var rowOrder = func() map[*rule]int {
	order := map[*rule]int{}
	for _, table := range [][]rule{libraryRules, buildingBlockRules} {
		for i := range table {
			order[&table[i]] = i
		}
	}
	return order
}()

func (k *class) fits(r *rule) bool {
	parked := r.on.admits(k.park) || r.on == 0 && r.span == plumbing
	return parked && (r.with == nil || r.with.among(k.symbols[:k.reach]))
}

// inherit gives a network wait the protocol of the library that it is in. A name lookup is part
// of that library's dial, so the same timeouts cover it.
func (c *classifier) inherit(k *class) {
	var nearest, dial *rule
	for _, s := range k.symbols[:k.reach] {
		for _, r := range s.rules {
			if r.protocol == "" || r.over != "" || r.with != nil && !r.with.among(k.symbols[:k.reach]) {
				continue
			}
			if nearest == nil {
				nearest = r
			}
			if dial == nil && r.library == nearest.library && r.on&onDial != 0 {
				dial = r
			}
		}
	}
	if nearest == nil {
		return
	}
	key := [2]*rule{nearest, nil}
	if k.rule.kind == DNS {
		key[1] = dial
	}
	inherited := c.inherited[key]
	if inherited == nil {
		inherited = &rule{protocol: nearest.protocol, conn: shared}
		if key[1] != nil {
			inherited.fix, inherited.honours = dial.fix, dial.honours
		}
		c.inherited[key] = inherited
	}
	k.rule = c.amend(k.rule, inherited)
}

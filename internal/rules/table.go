package rules

import (
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
)

// A Call is the part of a stack that rules are matched against.
type Call struct {
	// Names are the functions between the wait and the site, innermost first.
	Names []string
	// Inner counts the leading functions that only park the goroutine.
	Inner int
	Park  Park
	// Bare is set if none of them is a dependency's.
	Bare bool
}

// A Match is what the tables say of a call.
type Match struct {
	// Row is the table row that matched, at the frame Anchor, and Rule is that row completed.
	Row, Rule *Rule
	Anchor    int
	// Described is set if the row is a library's, rather than a building block's or a general one.
	Described bool
}

// A Table matches calls, and gives the same *Rule for the same answer so that rules can be compared.
// The zero value is ready for one goroutine to use.
type Table struct {
	rows               map[string]rows
	amended, inherited map[[2]*Rule]*Rule
}

// rows are those whose In names one function, in the order in which they are tried.
type rows struct{ library, block []*Rule }

func (t *Table) rowsNaming(name string) rows {
	found, known := t.rows[name]
	if !known {
		if t.rows == nil {
			t.rows = map[string]rows{}
		}
		found = rows{rowsIn(libraryRules, name), rowsIn(buildingBlockRules, name)}
		t.rows[name] = found
	}
	return found
}

func rowsIn(all []Rule, name string) (found []*Rule) {
	for i := range all {
		if all[i].In.Match(name) {
			found = append(found, &all[i])
		}
	}
	return found
}

// Describes reports whether some row names a function.
func (t *Table) Describes(name string) bool {
	found := t.rowsNaming(name)
	return len(found.library)+len(found.block) > 0
}

// Amend returns r with the fields that by sets.
func (t *Table) Amend(r, by *Rule) *Rule {
	key := [2]*Rule{r, by}
	if t.amended[key] == nil {
		if t.amended == nil {
			t.amended = map[[2]*Rule]*Rule{}
		}
		t.amended[key] = r.amended(by)
	}
	return t.amended[key]
}

// HookHosts are the Hooks of every row.
var HookHosts = func() (all Frames) {
	for _, r := range libraryRules {
		all = append(all, r.Hooks...)
	}
	return slices.Clip(all)
}()

// Match finds the row for a call, and completes it from the general rule and from the
// libraries further out on the stack.
func (t *Table) Match(k Call) (m Match) {
	general := General(k.Park)
	m.Row, m.Anchor = k.nearestRow(func(name string) []*Rule { return t.rowsNaming(name).library })
	if m.Described = m.Row != nil; !m.Described {
		m.Row, m.Anchor = k.nearestRow(func(name string) []*Rule { return t.rowsNaming(name).block })
	}
	if m.Row == nil {
		m.Row, m.Anchor = general, k.Inner
	}
	m.Rule = general
	if m.Row != general {
		m.Rule = t.Amend(t.Amend(general, &describedDefaults), m.Row)
	}
	if m.Row == general && k.Park&OnSocket != 0 && k.Bare {
		m.Rule = t.Amend(general, bareSocket[k.Park])
	}
	if m.Rule.Network() && m.Rule.Protocol == "" {
		m.Rule = t.inherit(k, m.Rule)
	}
	for _, name := range k.Names {
		for _, r := range t.rowsNaming(name).library {
			if r.Over != "" && r.Over == m.Row.Library && k.fits(r) {
				m.Rule = t.Amend(m.Rule, r)
				return m
			}
		}
	}
	return m
}

// describedDefaults undo what the general rules assume of a bare socket.
var describedDefaults = Rule{Conn: Shared}

// nearestRow picks the library of the matching row nearest the wait, and then its first matching row.
func (k Call) nearestRow(rowsOf func(string) []*Rule) (best *Rule, anchor int) {
	for i, name := range k.Names {
		for _, r := range rowsOf(name) {
			if r.Over == "" && (best == nil || r.Library == best.Library && rowOrder[r] < rowOrder[best]) && k.fits(r) {
				best, anchor = r, i
			}
		}
	}
	return best, anchor
}

var rowOrder = func() map[*Rule]int {
	order := map[*Rule]int{}
	for _, table := range [][]Rule{libraryRules, buildingBlockRules} {
		for i := range table {
			order[&table[i]] = i
		}
	}
	return order
}()

func (k Call) fits(r *Rule) bool {
	parked := r.On.Admits(k.Park) || r.On == 0 && r.Span == Plumbing
	return parked && (r.With == nil || r.With.Among(k.Names))
}

// inherit gives a network wait the protocol of the library that it is in. A name lookup is part
// of that library's dial, so the same timeouts cover it.
func (t *Table) inherit(k Call, own *Rule) *Rule {
	var nearest, dial *Rule
	for _, name := range k.Names {
		for _, r := range t.rowsNaming(name).library {
			if r.Protocol == "" || r.Over != "" || r.With != nil && !r.With.Among(k.Names) {
				continue
			}
			if nearest == nil {
				nearest = r
			}
			if dial == nil && r.Library == nearest.Library && r.On&OnDial != 0 {
				dial = r
			}
		}
	}
	if nearest == nil {
		return own
	}
	key := [2]*Rule{nearest, nil}
	if own.Kind == diagnose.DNS {
		key[1] = dial
	}
	inherited := t.inherited[key]
	if inherited == nil {
		inherited = &Rule{Protocol: nearest.Protocol, Conn: Shared}
		if key[1] != nil {
			inherited.Fix, inherited.Honours = dial.Fix, dial.Honours
		}
		if t.inherited == nil {
			t.inherited = map[[2]*Rule]*Rule{}
		}
		t.inherited[key] = inherited
	}
	return t.Amend(own, inherited)
}

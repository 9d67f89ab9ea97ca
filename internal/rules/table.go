package rules

import (
	"slices"
	"strings"
	"sync"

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
	rows    map[string][]row
	amended map[amendment]*Rule
}

// A row is a rule and its place in the tables.
type row struct {
	*Rule
	order int
	// library is set for one of libraryRules, and not for one of buildingBlockRules.
	library bool
}

// rowsByRoot has the rows, in order, by how the functions that they name start.
var rowsByRoot = sync.OnceValue(func() map[string][]row {
	index, order := map[string][]row{}, 0
	for n, table := range append(slices.Clip(libraryRules), buildingBlockRules) {
		for i := range table {
			r := row{&table[i], order, n < len(libraryRules)}
			for _, pattern := range r.In {
				if key := root(pattern); !slices.Contains(index[key], r) {
					index[key] = append(index[key], r)
				}
			}
			order++
		}
	}
	return index
})

// root is a symbol up to its first dot or slash, such as "net" or "github".
func root(name string) string {
	if end := strings.IndexAny(name, "./"); end >= 0 {
		return name[:end]
	}
	return name
}

// rowsNaming returns the rows whose In names a function.
func (t *Table) rowsNaming(name string) []row {
	found, known := t.rows[name]
	if known {
		return found
	}
	for _, r := range rowsByRoot()[root(name)] {
		if r.In.Match(name) {
			found = append(found, r)
		}
	}
	if t.rows == nil {
		t.rows = map[string][]row{}
	}
	t.rows[name] = found
	return found
}

// Describes reports whether some row names a function.
func (t *Table) Describes(name string) bool { return len(t.rowsNaming(name)) > 0 }

// An amendment is a rule, and the rules that it takes fields from.
type amendment struct{ rule, by, protocol *Rule }

// Amend returns r with the fields that by sets.
func (t *Table) Amend(r, by *Rule) *Rule {
	return t.once(amendment{rule: r, by: by}, func() *Rule { return r.amended(by) })
}

func (t *Table) once(key amendment, amend func() *Rule) *Rule {
	if t.amended[key] == nil {
		if t.amended == nil {
			t.amended = map[amendment]*Rule{}
		}
		t.amended[key] = amend()
	}
	return t.amended[key]
}

// HookHosts are the Hooks of every row.
var HookHosts = func() (all Frames) {
	for _, table := range libraryRules {
		for i := range table {
			all = append(all, table[i].Hooks...)
		}
	}
	return all
}()

// Match finds the row for a call, and completes it from the general rule and from the
// libraries further out on the stack.
func (t *Table) Match(k Call) Match {
	general := General(k.Park)
	m := Match{Row: general, Rule: general, Anchor: k.Inner}
	if best, anchor := t.nearestRow(k); best.Rule != nil {
		m = Match{Row: best.Rule, Rule: t.Amend(t.Amend(general, &describedDefaults), best.Rule), Anchor: anchor, Described: best.library}
	} else if k.Park&OnSocket != 0 && k.Bare {
		m.Rule = t.Amend(general, bareSocket[k.Park])
	}
	if m.Rule.Network() && m.Rule.Protocol == "" {
		m.Rule = t.inherit(k, m.Rule)
	}
	for _, name := range k.Names {
		for _, r := range t.rowsNaming(name) {
			if r.Over != "" && r.Over == m.Row.Library && k.fits(r.Rule) {
				m.Rule = t.Amend(m.Rule, r.Rule)
				return m
			}
		}
	}
	return m
}

// describedDefaults undo what the general rules assume of a bare socket.
var describedDefaults = Rule{Conn: Shared}

// nearestRow picks the library of the matching row nearest the wait, and then its first matching row.
// A building block is picked only if no library's row matches.
func (t *Table) nearestRow(k Call) (best row, anchor int) {
	for i, name := range k.Names {
		for _, r := range t.rowsNaming(name) {
			better := best.Rule == nil || r.library && !best.library || r.Library == best.Library && r.order < best.order
			if better && r.Over == "" && k.fits(r.Rule) {
				best, anchor = r, i
			}
		}
	}
	return best, anchor
}

func (k Call) fits(r *Rule) bool {
	parked := r.On.Admits(k.Park) || r.On == 0 && r.Span == Plumbing
	return parked && (r.With == nil || r.With.Among(k.Names))
}

// inherit gives a network wait the protocol of the library that it is in. A name lookup is part
// of that library's dial, so the same timeouts cover it.
func (t *Table) inherit(k Call, own *Rule) *Rule {
	var nearest, dial *Rule
	for _, name := range k.Names {
		for _, r := range t.rowsNaming(name) {
			if r.Protocol == "" || r.Over != "" || r.With != nil && !r.With.Among(k.Names) {
				continue
			}
			if nearest == nil {
				nearest = r.Rule
			}
			if dial == nil && r.Library == nearest.Library && r.On&OnDial != 0 {
				dial = r.Rule
			}
		}
	}
	if nearest == nil {
		return own
	}
	return t.once(amendment{own, dial, nearest}, func() *Rule {
		inherited := Rule{Protocol: nearest.Protocol, Conn: Shared}
		if own.Kind == diagnose.DNS && dial != nil {
			inherited.Fix, inherited.Honours = dial.Fix, dial.Honours
		}
		return own.amended(&inherited)
	})
}

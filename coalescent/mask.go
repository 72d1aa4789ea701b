package coalescent

import (
	"cmp"
	"fmt"
)

// A MaskRule chooses which of the conflicting sites to give up.
type MaskRule string

// The rules. The zero value means MaxCompatible.
const (
	// MaxCompatible keeps as many sites as possible. That is NP-hard, so the
	// search has a fixed budget of work, about a second. It starts from the
	// result of Greedy and keeps that wherever it finds nothing better.
	MaxCompatible MaskRule = "max"

	// Greedy is the rule of Specht and Palacios (2025): while any conflict is
	// left, mask the site that has the most, the first among equals.
	Greedy MaskRule = "greedy"
)

// Mask moves sites from Kept to Masked until the rest fit one tree: until no two
// fail the four-gamete test or, rooted, the three-gamete test. It reports whether
// it has proved that no larger compatible set exists.
func (s *Sites) Mask(rule MaskRule) (optimal bool, err error) {
	if rule = cmp.Or(rule, MaxCompatible); rule != MaxCompatible && rule != Greedy {
		return false, fmt.Errorf("coalescent: unknown rule %q for masking", rule)
	}
	graph, err := newConflictGraph(len(s.Names), s.carriers())
	if err != nil {
		return false, err
	}
	counts := graph.greedy()
	if rule == MaxCompatible {
		keep := newBitset(len(counts))
		for v, count := range counts {
			if count < len(graph.sites[v]) {
				keep.add(v)
			}
		}
		keep, optimal = graph.improve(keep, searchBudget)
		s.unproved = !optimal
		for v := range counts {
			if counts[v] = len(graph.sites[v]); keep.has(v) {
				counts[v] = 0
			}
		}
	}
	masked := newBitset(len(s.Kept))
	for v, count := range counts {
		for _, site := range graph.sites[v][:count] {
			masked.add(site)
		}
	}
	var kept []Site
	for i, site := range s.Kept {
		if masked.has(i) {
			site.Reason = Conflicting
			s.Masked = append(s.Masked, site)
		} else {
			kept = append(kept, site)
		}
	}
	s.Kept = kept
	return optimal || masked.first() < 0, nil
}

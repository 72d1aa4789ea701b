package indel

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/tkf"
)

// A sampler redraws the whole row of one ancestor given its neighbors' rows.
//
// The ancestor must be present where two neighbors are, must be absent where
// none is, and is free where one is. A forced site fixes the state of every
// branch, so the runs of free sites between them are independent, and the rest
// of the row costs only a few operations for each 64 sites.
//
// An indel would seldom get across a short branch one ancestor at a time, so
// ancestors that are close and equal are also redrawn together.
type sampler struct {
	gaps    *Gaps
	weights *weights
	rng     *rand.Rand

	tieChance []float64 // by node, of being redrawn with its parent
	top       []int     // by node, the first of its group
	groups    [][]int   // by that first node

	free, forced bitRow
	neighbors    []neighbor
	length       lengthWeights // all that depends only on the ancestor's length
	live         []trail
	before       []int // by free site: the ancestor's residue before one there, or -1
}

// A neighbor is the other end of one of the ancestor's branches.
type neighbor struct {
	row  bitRow
	logA *tkf.Transitions
	// own and other are the branch's states where only the ancestor, or only the
	// neighbor, has a residue. next is its state at the end of the current run.
	own, other, next tkf.State
	seen             int // the last free site so far that is this neighbor's
}

// state returns the branch's state if the ancestor's last residue is at a site.
func (n *neighbor) state(last int) tkf.State {
	switch {
	case n.seen > last:
		return n.other
	case last < 0:
		return tkf.Start
	case n.row.has(last):
		return tkf.Match
	}
	return n.own
}

// A trail stands for all the ways through a run so far that leave the branches in
// the same states. One of them has been drawn to represent it, so sampling needs
// no pass back. There are at most about two trails for each neighbor.
type trail struct {
	last      int // the site of the ancestor's last residue, or -1
	logWeight float64
	// The log weights of taking every branch to own, and to next.
	toOwn, toNext float64
	// How many branches are in the states other and Match.
	apart, matched int
}

// move notes that the branch to n has changed its state.
func (t *trail) move(n *neighbor, from, to tkf.State) {
	t.toOwn += n.logA[to][n.own] - n.logA[from][n.own]
	t.toNext += n.logA[to][n.next] - n.logA[from][n.next]
}

func newSampler(g *Gaps, w *weights, rng *rand.Rand) *sampler {
	nodes := len(g.parents)
	s := &sampler{
		gaps: g, weights: w, rng: rng,
		tieChance: make([]float64, nodes), top: make([]int, nodes), groups: make([][]int, nodes),
		free: newBitRow(g.sites), forced: newBitRow(g.sites), before: make([]int, g.sites),
	}
	short := floats.Sum(g.times) / float64(nodes) / 8
	for v, t := range g.times {
		if v != g.tree.Root && !g.tree.Nodes[v].IsTip() && t < 3*short {
			s.tieChance[v] = math.Exp(-t / short)
		}
	}
	return s
}

// sweep redraws every ancestor of h once, from the tips up, and then some groups.
func (s *sampler) sweep(h history) {
	order := s.gaps.postorder
	for i, v := range order {
		if s.top[v] = v; !s.gaps.tree.Nodes[v].IsTip() {
			s.redraw(h, order[i:i+1])
		}
	}
	// The groups are drawn without regard to h, which keeps the target exact.
	for _, v := range slices.Backward(order) {
		if s.tieChance[v] > 0 && s.rng.Float64() < s.tieChance[v] {
			s.top[v] = s.top[s.gaps.parents[v]]
		}
		s.groups[v] = s.groups[v][:0]
		s.groups[s.top[v]] = append(s.groups[s.top[v]], v)
	}
	for top, group := range s.groups {
		if len(group) > 1 && !slices.ContainsFunc(group, func(v int) bool { return !slices.Equal(h[v], h[top]) }) {
			s.redraw(h, group)
		}
	}
}

// surround finds the neighbors of a group, and the weights of its length.
func (s *sampler) surround(h history, group []int) {
	s.neighbors, s.length = s.neighbors[:0], lengthWeights{}
	top := group[0]
	for _, v := range group {
		exponent := s.gaps.exponent(v)
		s.length.residue += exponent * s.weights.length.residue
		s.length.empty += exponent * s.weights.length.empty
		for _, child := range s.gaps.tree.Nodes[v].Children {
			logA := &s.weights.branches[child]
			if s.top[child] != top {
				s.neighbors = append(s.neighbors, neighbor{row: h[child], logA: logA, own: tkf.Delete, other: tkf.Insert, seen: -1})
				continue
			}
			// A branch inside the group holds only matches.
			s.length.residue += logA[tkf.Match][tkf.Match]
			s.length.empty += logA[tkf.Start][tkf.End] + logA[tkf.Match][tkf.Match] - logA[tkf.Start][tkf.Match] - logA[tkf.Match][tkf.End]
		}
	}
	if parent := s.gaps.parents[top]; parent >= 0 {
		s.neighbors = append(s.neighbors, neighbor{row: h[parent], logA: &s.weights.branches[top], own: tkf.Insert, other: tkf.Delete, seen: -1})
	}
}

// redraw gives one new row to a connected group of ancestors, the topmost first.
func (s *sampler) redraw(h history, group []int) {
	s.surround(h, group)
	clear(s.free)
	clear(s.forced)
	for i := range s.neighbors {
		tallyRow(s.free, s.forced, s.neighbors[i].row)
	}
	for i, word := range s.forced {
		s.free[i] &^= word
	}
	row := h[group[0]]
	copy(row, s.forced)
	for first := s.free.next(0); first >= 0; {
		first = s.redrawRun(row, first)
	}
	for _, v := range group[1:] {
		copy(h[v], row)
	}
}

// redrawRun draws the run of free sites that begins at first, and returns the
// beginning of the next run, or -1.
func (s *sampler) redrawRun(row bitRow, first int) int {
	left, right := s.forced.previous(first), s.forced.next(first)
	start, alone := trail{last: left}, trail{} // alone has every branch in its own state
	for i := range s.neighbors {
		n := &s.neighbors[i]
		switch {
		case right < 0:
			n.next = tkf.End
		case n.row.has(right):
			n.next = tkf.Match
		default:
			n.next = n.own
		}
		state := n.state(left)
		start.toOwn += n.logA[state][n.own]
		start.toNext += n.logA[state][n.next]
		if state == tkf.Match {
			start.matched++
		}
		alone.toOwn += n.logA[n.own][n.own]
		alone.toNext += n.logA[n.own][n.next]
	}

	s.live = append(s.live[:0], start)
	site := first
	for ; site >= 0 && (right < 0 || site < right); site = s.free.next(site + 1) {
		s.pass(site, alone)
	}

	end := trail{logWeight: logZero}
	for _, t := range s.live {
		logWeight := t.logWeight + t.toNext
		if t.last < 0 && right < 0 {
			logWeight += s.length.empty
		}
		s.absorb(&end, t.last, logWeight)
	}
	for last := end.last; last != left; last = s.before[last] {
		row.set(last)
	}
	return site
}

// pass takes the live trails over one free site.
func (s *sampler) pass(site int, alone trail) {
	n := &s.neighbors[slices.IndexFunc(s.neighbors, func(n neighbor) bool { return n.row.has(site) })]
	present := alone
	present.logWeight, present.matched = logZero, 1
	present.move(n, n.own, tkf.Match)

	absent := s.live[:0]
	for _, t := range s.live {
		state := n.state(t.last)
		s.absorb(&present, t.last, t.logWeight+t.toOwn-n.logA[state][n.own]+n.logA[state][tkf.Match])

		t.logWeight += n.logA[state][n.other]
		t.move(n, state, n.other)
		if state != n.other {
			t.apart++
		}
		if state == tkf.Match {
			t.matched--
		}
		// An older trail has parted from at least the same neighbors, so equal
		// trails are adjacent and the counts identify them.
		if k := len(absent) - 1; k >= 0 && absent[k].last >= 0 && absent[k].apart == t.apart && absent[k].matched == 0 {
			s.absorb(&absent[k], t.last, t.logWeight)
		} else {
			absent = append(absent, t)
		}
	}
	s.before[site], present.last = present.last, site
	present.logWeight += s.length.residue
	n.seen = site
	absent = append(absent, present)
	s.live = absent
}

// absorb adds a way to a trail, and draws which of the two represents both.
func (s *sampler) absorb(t *trail, last int, logWeight float64) {
	var share float64
	if t.logWeight, share = logShare(logWeight, t.logWeight); share == 1 || s.rng.Float64() < share {
		t.last = last
	}
}

package coalescent

import (
	"cmp"
	"math/bits"
	"slices"
)

// searchBudget bounds the search for the largest compatible set, in words of
// bit sets read: about a second. Counting work, not time, makes results repeat.
const searchBudget = 200_000_000

// A search finds a heaviest independent set of the conflict graph by branch and
// bound, the weight of a vertex being its number of sites.
type search struct {
	*conflictGraph
	budget int
}

// A choice is an independent set and its weight.
type choice struct {
	vertices []int
	weight   int
}

func (c choice) plus(other choice) choice {
	return choice{slices.Concat(c.vertices, other.vertices), c.weight + other.weight}
}

// improve returns the vertices of a heaviest independent set, and whether the
// search finished. In each connected part it keeps the independent set start
// unless it finds a heavier one.
func (g *conflictGraph) improve(start bitset, budget int) (best bitset, finished bool) {
	s := &search{g, budget}
	everything := newBitset(len(g.sites))
	for v := range g.sites {
		everything.add(v)
	}
	best = slices.Clone(start)
	for _, part := range s.parts(everything) {
		floor := 0
		for v := range part.shared(start) {
			floor += len(g.sites[v])
		}
		if found, ok := s.beat(slices.Clone(part), floor); ok {
			best.subtract(part)
			for _, v := range found.vertices {
				best.add(v)
			}
		}
	}
	return best, s.budget >= 0
}

// beat returns a heaviest independent set within alive, if that weighs more than
// floor. It uses alive as scratch.
func (s *search) beat(alive bitset, floor int) (choice, bool) {
	taken := s.reduce(alive)
	if s.budget < 0 {
		return choice{}, false
	}
	parts := s.parts(alive)
	bounds := make([]int, len(parts))
	hope := 0
	for i, part := range parts {
		bounds[i] = s.bound(part)
		hope += bounds[i]
	}
	for i, part := range parts {
		if taken.weight+hope <= floor {
			return choice{}, false
		}
		hope -= bounds[i]
		found, ok := s.branch(part, floor-taken.weight-hope)
		if !ok {
			return choice{}, false
		}
		taken = taken.plus(found)
	}
	return taken, taken.weight > floor
}

// branch is beat for a connected part: it tries it without and with the vertex
// that has the most neighbors.
func (s *search) branch(part bitset, floor int) (choice, bool) {
	pivot, most := 0, -1
	for v := range part.all() {
		s.budget -= len(part)
		degree := 0
		for w, word := range s.neighbors[v] {
			degree += bits.OnesCount64(word & part[w])
		}
		if degree > most {
			pivot, most = v, degree
		}
	}
	part.remove(pivot)
	best, found := s.beat(slices.Clone(part), floor)
	if found {
		floor = best.weight
	}
	part.subtract(s.neighbors[pivot])
	own := choice{[]int{pivot}, len(s.sites[pivot])}
	if rest, ok := s.beat(part, floor-own.weight); ok {
		return own.plus(rest), true
	}
	return best, found
}

// reduce settles the vertices that need no search and returns those it took.
// One that outweighs all its neighbors is taken. One is dropped if a neighbor as
// heavy can always stand in for it.
func (s *search) reduce(alive bitset) (taken choice) {
	for changed := true; changed; {
		changed = false
		for v := range alive.all() {
			if s.budget < 0 {
				return taken
			}
			if !alive.has(v) {
				continue
			}
			s.budget -= len(alive)
			rivals := 0
			for u := range s.neighbors[v].shared(alive) {
				if len(s.sites[u]) <= len(s.sites[v]) && s.standsIn(v, u, alive) {
					alive.remove(u)
					changed = true
				} else {
					rivals += len(s.sites[u])
				}
			}
			if rivals <= len(s.sites[v]) {
				taken.vertices = append(taken.vertices, v)
				taken.weight += len(s.sites[v])
				alive.remove(v)
				alive.subtract(s.neighbors[v])
				changed = true
			}
		}
	}
	return taken
}

// standsIn reports whether every living neighbor of v but u is a neighbor of u.
func (s *search) standsIn(v, u int, alive bitset) bool {
	ofU := s.neighbors[u]
	for w, word := range s.neighbors[v] {
		extra := word & alive[w] &^ ofU[w]
		if extra != 0 && (w != u/64 || extra != 1<<(u%64)) {
			s.budget -= w + 4
			return false
		}
	}
	s.budget -= len(alive)
	return true
}

// parts splits a set into its connected parts, the smallest first.
func (s *search) parts(set bitset) []bitset {
	type sized struct {
		members bitset
		size    int
	}
	var found []sized
	unseen := slices.Clone(set)
	for v := unseen.first(); v >= 0; v = unseen.first() {
		part, queue := make(bitset, len(set)), []int{v}
		unseen.remove(v)
		for i := 0; i < len(queue); i++ {
			s.budget -= len(set)
			part.add(queue[i])
			for u := range s.neighbors[queue[i]].shared(unseen) {
				unseen.remove(u)
				queue = append(queue, u)
			}
		}
		found = append(found, sized{part, len(queue)})
	}
	slices.SortStableFunc(found, func(a, b sized) int { return cmp.Compare(a.size, b.size) })
	parts := make([]bitset, len(found))
	for i, f := range found {
		parts[i] = f.members
	}
	return parts
}

// bound covers a set with cliques. An independent set holds at most one vertex
// of each, so the sum of their heaviest vertices bounds its weight.
func (s *search) bound(set bitset) int {
	uncovered, candidates := slices.Clone(set), make(bitset, len(set))
	sum := 0
	for uncovered.first() >= 0 {
		copy(candidates, uncovered)
		heaviest := 0
		for v := candidates.first(); v >= 0; v = candidates.first() {
			s.budget -= 2 * len(set)
			heaviest = max(heaviest, len(s.sites[v]))
			uncovered.remove(v)
			for w, word := range s.neighbors[v] {
				candidates[w] &= word
			}
		}
		sum += heaviest
	}
	return sum
}

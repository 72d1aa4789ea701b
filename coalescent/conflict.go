package coalescent

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// maxPatterns bounds the conflict graph, whose size is the square of it.
const maxPatterns = 30_000

// A bitset is a set of small integers.
type bitset []uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (b bitset) add(i int)      { b[i/64] |= 1 << (i % 64) }
func (b bitset) remove(i int)   { b[i/64] &^= 1 << (i % 64) }
func (b bitset) has(i int) bool { return b[i/64]>>(i%64)&1 == 1 }

func (b bitset) subtract(other bitset) {
	for w := range b {
		b[w] &^= other[w]
	}
}

// shared yields the members of both sets, in rising order.
func (b bitset) shared(other bitset) iter.Seq[int] {
	return func(yield func(int) bool) {
		for w := range b {
			for word := b[w] & other[w]; word != 0; word &= word - 1 {
				if !yield(64*w + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

func (b bitset) all() iter.Seq[int] { return b.shared(b) }

// first returns the least member, or −1.
func (b bitset) first() int {
	for i := range b.all() {
		return i
	}
	return -1
}

// A conflictGraph has a vertex for each distinct set of two or more carriers,
// and an edge between sets that cannot be clades of one tree.
type conflictGraph struct {
	sites     [][]int // the sites of each vertex, in rising order
	neighbors []bitset
}

// newConflictGraph takes the carriers of derived alleles. Two sets conflict if
// they overlap and neither holds the other, which is the three-gamete test, and
// the four-gamete test when one tip carries nothing.
func newConflictGraph(tips int, carriers [][]int) (*conflictGraph, error) {
	type pattern struct {
		tips  bitset
		size  int
		sites []int
	}
	var patterns []pattern
	index := map[string]int{}
	for s, set := range carriers {
		if len(set) < 2 {
			continue
		}
		b, key := newBitset(tips), []byte(nil)
		for _, tip := range set {
			b.add(tip)
		}
		for _, word := range b {
			key = binary.LittleEndian.AppendUint64(key, word)
		}
		i, seen := index[string(key)]
		if !seen {
			i, index[string(key)] = len(patterns), len(patterns)
			patterns = append(patterns, pattern{tips: b, size: len(set)})
		}
		patterns[i].sites = append(patterns[i].sites, s)
	}
	if len(patterns) > maxPatterns {
		return nil, fmt.Errorf("coalescent: %d distinct informative sites are more than the limit of %d; choose a region", len(patterns), maxPatterns)
	}
	slices.SortStableFunc(patterns, func(a, b pattern) int { return cmp.Compare(a.size, b.size) })

	g := &conflictGraph{}
	for _, p := range patterns {
		g.sites = append(g.sites, p.sites)
		g.neighbors = append(g.neighbors, newBitset(len(patterns)))
	}
	// Only the smaller set can lie within the other, and most of its words are 0.
	var occupied []int
	for a, small := range patterns {
		occupied = occupied[:0]
		for w, word := range small.tips {
			if word != 0 {
				occupied = append(occupied, w)
			}
		}
		for b := a + 1; b < len(patterns); b++ {
			var inside, outside uint64
			large := patterns[b].tips
			for _, w := range occupied {
				inside |= small.tips[w] & large[w]
				outside |= small.tips[w] &^ large[w]
				if inside != 0 && outside != 0 {
					g.neighbors[a].add(b)
					g.neighbors[b].add(a)
					break
				}
			}
		}
	}
	return g, nil
}

// greedy masks the site with the most conflicts, the first among equals, until
// none is left. It returns how many sites of each vertex went: its first ones.
func (g *conflictGraph) greedy() []int {
	conflicts := make([]int, len(g.sites))
	for v, neighbors := range g.neighbors {
		for u := range neighbors.all() {
			conflicts[v] += len(g.sites[u])
		}
	}
	masked := make([]int, len(g.sites))
	for {
		worst, most, first := -1, 1, MaxSites
		for v, sites := range g.sites {
			if conflicts[v] < most || masked[v] == len(sites) {
				continue
			}
			if s := sites[masked[v]]; conflicts[v] > most || s < first {
				worst, most, first = v, conflicts[v], s
			}
		}
		if worst < 0 {
			return masked
		}
		masked[worst]++
		for u := range g.neighbors[worst].all() {
			conflicts[u]--
		}
	}
}

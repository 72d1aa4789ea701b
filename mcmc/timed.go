package mcmc

import (
	"slices"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A node is a tip or a coalescence, with the branch above it.
type node struct {
	time      float64
	child     [2]int32
	parent    int32 // −1 at the root
	rank      int32 // at a tip, that of the last coalescence before it, or −1
	mutations int32
	patch     int32 // see unfolding
}

// A timedTree is a genealogy that moves in place. Given the sorted times, its
// density is the product over branches of length^mutations, whatever the prior
// on population size, and its own moves leave the sorted times alone.
//
// Tips come first among the nodes. The numbers of the others say nothing of their
// ranks: moves that scan the nodes by number rely on that to keep the target.
//
// If the data are unrooted they fix only the total of the mutations on the two
// branches under the root; how these are split is part of the state.
type timedTree struct {
	rng    *source
	rooted bool
	dated  bool
	tips   int32
	nodes  []node
	byRank []int32   // the coalescence of each rank
	times  []float64 // and its time
	branch []int32   // the node under each mutation
	bands  []ranks   // scratch of exchangeTimes
}

// ranks is the range from lo up to but not including hi.
type ranks struct{ lo, hi int32 }

// newTimedTree copies g, giving the coalescence of rank j the number byRank[j].
func newTimedTree(rng *source, g *coalescent.Genealogy, byRank []int32, rooted bool) *timedTree {
	n := int32(g.NumTips())
	t := &timedTree{
		rng: rng, rooted: rooted, dated: len(g.Ages) > 0, tips: n,
		nodes:  make([]node, 2*n-1),
		byRank: slices.Clone(byRank),
		times:  slices.Clone(g.Times),
		bands:  make([]ranks, n-1),
	}
	number := func(v int32) int32 {
		if v < n {
			return v
		}
		return byRank[v-n]
	}
	for v, m := range g.Mutations {
		v := int32(v)
		t.nodes[number(v)] = node{time: g.Time(int(v)), parent: -1, rank: max(v-n, -1), mutations: m}
		for range m {
			t.branch = append(t.branch, number(v))
		}
	}
	for j, v := range byRank {
		for side, child := range g.Children[j] {
			t.nodes[v].child[side] = number(child)
			t.nodes[number(child)].parent = v
		}
	}
	return t
}

func (t *timedTree) root() int32 { return t.byRank[len(t.byRank)-1] }

// genealogy returns a copy with the coalescences numbered by rank.
func (t *timedTree) genealogy() *coalescent.Genealogy {
	g := &coalescent.Genealogy{
		Times:     slices.Clone(t.times),
		Children:  make([][2]int32, len(t.times)),
		Mutations: make([]int32, len(t.nodes)),
	}
	for j, v := range t.byRank {
		for side, child := range t.nodes[v].child {
			x := &t.nodes[child]
			if child >= t.tips {
				child = t.tips + x.rank
			}
			g.Children[j][side], g.Mutations[child] = child, x.mutations
		}
	}
	if t.dated {
		g.Ages = make([]float64, t.tips)
		for tip := range g.Ages {
			g.Ages[tip] = t.nodes[tip].time
		}
	}
	return g
}

// reposition gives the coalescence v another rank and time. It leaves the ranks
// of the tips to its caller.
func (t *timedTree) reposition(v, rank int32, time float64) {
	nodes, byRank, times := t.nodes, t.byRank, t.times
	j := nodes[v].rank
	for step := (rank-j)>>31 | 1; j != rank; j += step {
		w := byRank[j+step]
		byRank[j], times[j], nodes[w].rank = w, times[j+step], j
	}
	byRank[j], times[j], nodes[v].rank, nodes[v].time = v, time, j, time
}

// setLengths sets the times from the lengths of the intervals.
func (t *timedTree) setLengths(lengths []float64) {
	now := 0.0
	for j, v := range t.byRank {
		now += lengths[j]
		t.times[j], t.nodes[v].time = now, now
	}
}

// exchangeTimes offers each coalescence the time of another, drawn from the ranks
// between its higher child and its parent.
func (t *timedTree) exchangeTimes() {
	t.cutBands()
	nodes, byRank, bands, rng := t.nodes, t.byRank, t.bands, *t.rng
	for v := int(t.tips); v < len(nodes); v++ {
		x := &nodes[v]
		if x.parent < 0 {
			continue
		}
		xa, xb, xp := &nodes[x.child[0]], &nodes[x.child[1]], &nodes[x.parent]
		band := bands[x.rank]
		lo := max(xa.rank+1, xb.rank+1, band.lo)
		offset, rest := pick(rng.Uint64(), min(xp.rank, band.hi)-lo)
		w := byRank[lo+offset]
		y := &nodes[w]
		ya, yb, yp := &nodes[y.child[0]], &nodes[y.child[1]], &nodes[y.parent]
		if min(x.rank-ya.rank, x.rank-yb.rank, yp.rank-x.rank) <= 0 {
			continue
		}
		s, u := x.time, y.time
		ratio := power((u-xa.time)/(s-xa.time), xa.mutations) * power((s-ya.time)/(u-ya.time), ya.mutations) *
			power((u-xb.time)/(s-xb.time), xb.mutations) * power((s-yb.time)/(u-yb.time), yb.mutations) *
			power((xp.time-u)/(xp.time-s), x.mutations) * power((yp.time-s)/(yp.time-u), y.mutations)
		if below(fraction(rest), ratio) {
			byRank[x.rank], byRank[y.rank] = w, int32(v)
			x.rank, y.rank, x.time, y.time = y.rank, x.rank, u, s
		}
	}
	*t.rng = rng
}

// cutBands divides the ranks, at random, wherever the number of lineages has
// fallen eightfold. Exchanges stay within a band, or else the many recent nodes
// would draw nearly all the proposals of the few old ones.
func (t *timedTree) cutBands() {
	last := int32(len(t.bands))
	lineages := float64(t.tips) / (1 + 7*t.rng.uniform())
	for lo := int32(0); lo < last; lineages /= 8 {
		band := ranks{lo, min(t.tips-int32(lineages), last)}
		for ; lo < band.hi; lo++ {
			t.bands[lo] = band
		}
	}
}

// reroot proposes, with all times fixed, to move the root to a neighboring branch
// of the unrooted tree. It leaves the split of the root's mutations arbitrary, so
// placeMutations must come next.
func (t *timedTree) reroot() {
	word := t.rng.Uint64()
	root := &t.nodes[t.root()]
	pivot, sibling := root.child[word&1], &root.child[^word&1]
	x, y := &t.nodes[pivot], &t.nodes[*sibling]
	if pivot < t.tips || x.rank <= y.rank {
		return
	}
	child := &x.child[word>>1&1]
	z := &t.nodes[*child]
	detour := 2 * (root.time - x.time)
	toY, toZ := x.time-y.time, x.time-z.time
	o := odds{factor: 1}.times(toY/(toY+detour), x.mutations+y.mutations).times((toZ+detour)/toZ, z.mutations)
	if !t.rng.accept(o) {
		return
	}
	for i, v := range t.branch {
		if v == pivot {
			t.branch[i] = *sibling
		}
	}
	x.mutations, y.mutations = 0, x.mutations+y.mutations
	*sibling, *child = *child, *sibling
	y.parent, z.parent = z.parent, y.parent
}

// splitRoot deals the mutations under the root anew, to the first child's branch
// with the given probability.
func (t *timedTree) splitRoot(first float64) {
	pair := t.nodes[t.root()].child
	a, b := &t.nodes[pair[0]], &t.nodes[pair[1]]
	if a.mutations+b.mutations == 0 {
		return
	}
	a.mutations, b.mutations = 0, 0
	for i, v := range t.branch {
		if v == pair[0] || v == pair[1] {
			if v = pair[1]; t.rng.uniform() < first {
				v = pair[0]
			}
			t.branch[i] = v
			t.nodes[v].mutations++
		}
	}
}

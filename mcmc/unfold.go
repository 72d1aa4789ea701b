package mcmc

// An unfolding turns a timed tree into its evolutionary path, moves the path, and
// draws a new topology from it.
//
// A patch is a largest set of coalescences joined by branches without mutations:
// those of one genotype. It is named after its top node. Lineages enter it, as
// tips or by the highest mutation of a branch, and one leaves it by the lowest
// mutation above its top.
type unfolding struct {
	*timedTree
	index timeIndex

	// By node.
	entry []int32 // interval of the highest mutation on its branch, or else of a tip's age, or 0
	exit  []int32 // interval of the lowest one, or the number of intervals
	sides [][2]int32
	pools []ranks // of a patch: where in pool its lineages are
	top   []int32 // of a patch: its highest node after a shuffle
	next  []int32 // links the lineages that enter in one interval
	into  []int32 // the patch that a lineage enters

	windows  []window // by rank
	arrivals []int32  // by interval: the first lineage that enters in it
	pool     []int32
}

// A window is a coalescence and the ranks that it may take: from the interval of
// its later entry up to, but not including, that of its exit.
type window struct {
	lo, width int32
	node      int32
	nextPin   int32 // for the carrier: the first pin at or after its rank
}

func newUnfolding(t *timedTree) *unfolding {
	nodes := len(t.nodes)
	return &unfolding{
		timedTree: t,
		index:     newTimeIndex(t.times),
		entry:     make([]int32, nodes),
		exit:      make([]int32, nodes),
		sides:     make([][2]int32, nodes),
		pools:     make([]ranks, nodes),
		top:       make([]int32, nodes),
		next:      make([]int32, nodes),
		into:      make([]int32, nodes),
		windows:   make([]window, len(t.times)),
		arrivals:  make([]int32, len(t.times)),
		pool:      make([]int32, nodes),
	}
}

// findPatches names the patches and gives each its room in the pool.
func (u *unfolding) findPatches() {
	nodes, pools := u.nodes, u.pools
	clear(pools[u.tips:])
	root := u.root()
	nodes[root].patch, pools[root].hi = root, 1
	for j := len(u.byRank) - 2; j >= 0; j-- {
		v := u.byRank[j]
		x := &nodes[v]
		patch := nodes[x.parent].patch
		if x.mutations > 0 {
			patch = v
		}
		x.patch = patch
		pools[patch].hi++
	}
	start := int32(0)
	for p := int(u.tips); p < len(pools); p++ {
		members := pools[p].hi
		pools[p] = ranks{start, start}
		start += members + min(members, 1)
	}
}

// findWindows draws each patch in the plane, with left and right at random. Every
// coalescence then stands between two neighboring lineages, and any assignment of
// ranks that puts each above the entries of its two and below the exit of its
// patch is a tree. All such trees have the same density, so the coalescences can
// be moved without a look at their parents or children.
func (u *unfolding) findWindows() {
	nodes, sides, entry := u.nodes, u.sides, u.entry
	for tip, j := range entry[:u.tips] {
		sides[tip] = [2]int32{j, j}
	}
	var flips uint64
	for j, v := range u.byRank {
		if flips >>= 1; j%64 == 0 {
			flips = u.rng.Uint64()
		}
		x := &nodes[v]
		left, right := sides[x.child[flips&1]], sides[x.child[^flips&1]]
		lo := max(left[1], right[0])
		u.windows[j] = window{lo: lo, width: u.exit[x.patch] - lo, node: v}
		// A mutation above v is later than any entry below it, and hides them.
		sides[v] = [2]int32{max(left[0], entry[v]), max(right[1], entry[v])}
	}
}

// shuffle offers each rank an exchange with another in its window.
func (u *unfolding) shuffle() {
	windows, rng := u.windows, *u.rng
	for i := range int32(len(windows)) {
		x := windows[i]
		offset, rest := pick(rng.Uint64(), x.width)
		j := x.lo + offset
		y := &windows[j]
		// The proposal ratio is that of the widths. The decision is a toss-up,
		// so it is taken without a branch: a refusal exchanges i with itself.
		back, _ := pick(rest, y.width)
		refused := ((i - y.lo) | (y.lo + y.width - 1 - i) | (x.width - 1 - back)) >> 31
		j ^= (i ^ j) & refused
		windows[i] = windows[j]
		windows[j] = x
	}
	*u.rng = rng
}

// fold gives the nodes the ranks of their windows and draws the topology from
// the path: each coalescence joins a uniform pair of its patch's lineages.
func (u *unfolding) fold() {
	u.assignRanks()
	nodes, pools, pool, next, into := u.nodes, u.pools, u.pool, u.next, u.into
	for j := range u.arrivals {
		u.arrivals[j] = -1
	}
	for v := range int32(len(nodes)) {
		if x := &nodes[v]; v < u.tips || x.mutations > 0 {
			first := &u.arrivals[u.entry[v]]
			next[v], *first = *first, v
			into[v] = nodes[x.parent].patch
		}
	}
	rng := *u.rng
	for j, v := range u.byRank {
		for w := u.arrivals[j]; w >= 0; w = next[w] {
			p := &pools[into[w]]
			pool[p.hi] = w
			p.hi++
		}
		x := &nodes[v]
		p := &pools[x.patch]
		lineages := pool[p.lo:p.hi]
		last := int32(len(lineages) - 1)
		first, rest := pick(rng.Uint64(), last+1)
		second, _ := pick(rest, last)
		a := lineages[first]
		lineages[first] = lineages[last]
		b := lineages[second]
		lineages[second] = v
		p.hi--
		x.child = [2]int32{a, b}
		nodes[a].parent, nodes[b].parent = v, v
	}
	*u.rng = rng
}

// assignRanks copies the order of the windows to the nodes, except that the node
// that names a patch trades places with its highest: it carries the mutations
// above the patch.
func (u *unfolding) assignRanks() {
	nodes, byRank := u.nodes, u.byRank
	for j, w := range u.windows {
		x := &nodes[w.node]
		byRank[j], x.rank, x.time = w.node, int32(j), u.times[j]
		u.top[x.patch] = w.node
	}
	for v := u.tips; int(v) < len(nodes); v++ {
		x := &nodes[v]
		w := u.top[v]
		if x.patch != v {
			w = v
		}
		y := &nodes[w]
		byRank[x.rank], byRank[y.rank] = w, v
		x.rank, y.rank, x.time, y.time = y.rank, x.rank, y.time, x.time
	}
}

package msa

import (
	"cmp"
	"container/heap"
	"context"
	"iter"
	"slices"
)

// An annealer merges columns. Each is named after one of its residues, and has
// an arc to the column of the residue after each of its own.
type annealer struct {
	*Alignment
	next    []int32 // the residues of a column form a ring
	rank    []int32 // a topological order of the columns
	weighed map[[2]int32]int32
	holders map[int32]map[int32]int32 // of a large column, the residue of each sequence
	visited []int32
	stamp   int32
	ahead   []int32
	behind  []int32
	ranks   []int32
}

// Anneal does sequence annealing. It merges columns U and V in falling order of
//
//	Σ 2·P(x_i ~ y_j) / Σ (P(x_i ~ gap in y) + P(y_j ~ gap in x))
//
// over x_i in U and y_j in V, while that is at least gapFactor and the columns
// can still be put in order.
func (l *Library) Anneal(ctx context.Context, gapFactor float32) (*Alignment, error) {
	a := newAnnealer(l)
	var queue candidates
	for r := range int32(len(l.owner)) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, e := range l.from(r, r) {
			if w := 2 * float32(e.prob) / (l.unmatched(r, l.owner[e.to]) + l.unmatched(e.to, l.owner[r])); w >= gapFactor {
				queue = append(queue, candidate{w, r, e.to, 2})
			}
		}
	}
	heap.Init(&queue)
	for step := 0; len(queue) > 0; step++ {
		if step%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		c := queue.pop()
		u, v := min(a.column[c.u], a.column[c.v]), max(a.column[c.u], a.column[c.v])
		if u == v {
			continue
		}
		if size := a.size[u] + a.size[v]; size != c.size {
			// Many matches lead to one pair of columns; the first speaks for all.
			if a.weighed[[2]int32{u, v}] == size {
				continue
			}
			w, ok := a.weigh(u, v)
			if !ok {
				continue
			}
			if w < gapFactor || len(queue) > 0 && w < queue[0].weight {
				if a.weighed[[2]int32{u, v}] = size; w >= gapFactor {
					queue.push(candidate{w, u, v, size})
				}
				continue
			}
		}
		if a.bringTogether(u, v) {
			a.merge(u, v)
		} else {
			a.weighed[[2]int32{u, v}] = a.size[u] + a.size[v]
		}
	}
	for c, n := range a.size {
		if n > 0 {
			a.order = append(a.order, int32(c))
		}
	}
	slices.SortFunc(a.order, a.byRank)
	return a.Alignment, nil
}

func newAnnealer(l *Library) *annealer {
	n := int32(len(l.owner))
	a := &annealer{
		Alignment: l.unaligned(), next: count(0, n), rank: make([]int32, n), visited: make([]int32, n),
		weighed: map[[2]int32]int32{}, holders: map[int32]map[int32]int32{},
	}
	along := func(r int32) float64 {
		first, end := l.first[l.owner[r]], l.first[l.owner[r]+1]
		return (float64(r-first) + 0.5) / float64(end-first)
	}
	order := count(0, n)
	slices.SortFunc(order, func(r, s int32) int { return cmp.Or(cmp.Compare(along(r), along(s)), cmp.Compare(r, s)) })
	for k, r := range order {
		a.rank[r] = int32(k)
	}
	return a
}

// unmatched returns the probability, in fixed point, that r has no match in sequence y.
func (l *Library) unmatched(r, y int32) float32 {
	rest := float32(certain)
	for _, e := range l.between(r, y) {
		rest -= float32(e.prob)
	}
	return max(rest, 1e-4*certain)
}

func (a *annealer) byRank(u, v int32) int { return cmp.Compare(a.rank[u], a.rank[v]) }

// ring yields the residues of a column.
func (a *annealer) ring(c int32) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for r := a.next[c]; yield(r) && r != c; {
			r = a.next[r]
		}
	}
}

// smallColumn is the size up to which a column is searched without an index.
const smallColumn = 8

// held returns the residue that sequence x has in column c.
func (a *annealer) held(c, x int32) (int32, bool) {
	if a.size[c] > smallColumn {
		r, ok := a.holders[c][x]
		return r, ok
	}
	for r := range a.ring(c) {
		if a.lib.owner[r] == x {
			return r, true
		}
	}
	return 0, false
}

// weigh returns the weight of merging two columns, unless they share a sequence.
func (a *annealer) weigh(u, v int32) (float32, bool) {
	if a.size[u] > a.size[v] {
		u, v = v, u
	}
	l := a.lib
	for r := range a.ring(u) {
		if _, shared := a.held(v, l.owner[r]); shared {
			return 0, false
		}
	}
	var matched, unmatched float32
	for r := range a.ring(u) {
		for _, e := range l.of(r) {
			if a.column[e.to] == v {
				matched += float32(e.prob)
			}
		}
		for _, y := range l.linked[l.owner[r]] {
			if s, ok := a.held(v, y); ok {
				unmatched += l.unmatched(r, y) + l.unmatched(s, l.owner[r])
			}
		}
	}
	return 2 * matched / unmatched, true
}

// bringTogether reorders the columns so that u and v may share a rank, by the
// method of Pearce and Kelly (2006). It fails if a path joins them.
func (a *annealer) bringTogether(u, v int32) bool {
	if a.rank[u] > a.rank[v] {
		u, v = v, u
	}
	var ok bool
	if a.ahead, ok = a.search(a.ahead, u, v, 1); !ok {
		return false
	}
	a.behind, _ = a.search(a.behind, v, u, -1)
	slices.SortFunc(a.ahead, a.byRank)
	slices.SortFunc(a.behind, a.byRank)
	a.behind, a.ranks = append(a.behind, a.ahead...), a.ranks[:0]
	for _, c := range a.behind {
		a.ranks = append(a.ranks, a.rank[c])
	}
	slices.Sort(a.ranks)
	for k, c := range a.behind {
		a.rank[c] = a.ranks[k]
	}
	return true
}

// search lists the columns that are reached from one column, in the direction
// of step, before the rank of another. It fails if it reaches that one.
func (a *annealer) search(found []int32, from, to, step int32) ([]int32, bool) {
	a.stamp++
	owner := a.lib.owner
	found = append(found[:0], from)
	for k := 0; k < len(found); k++ {
		for r := range a.ring(found[k]) {
			s := r + step
			if s < 0 || int(s) == len(owner) || owner[s] != owner[r] {
				continue
			}
			c := a.column[s]
			if c == to {
				return found, false
			}
			if a.visited[c] != a.stamp && (a.rank[c] < a.rank[to]) == (step > 0) {
				a.visited[c], found = a.stamp, append(found, c)
			}
		}
	}
	return found, true
}

func (a *annealer) merge(u, v int32) {
	if a.size[u] > a.size[v] {
		u, v = v, u
	}
	if a.size[u]+a.size[v] > smallColumn {
		unindexed := []int32{u}
		if a.size[v] <= smallColumn {
			a.holders[v], unindexed = map[int32]int32{}, append(unindexed, v)
		}
		index := a.holders[v]
		for _, c := range unindexed {
			for r := range a.ring(c) {
				index[a.lib.owner[r]] = r
			}
		}
		delete(a.holders, u)
	}
	for r := range a.ring(u) {
		a.column[r] = v
	}
	a.next[u], a.next[v] = a.next[v], a.next[u]
	a.size[v], a.size[u], a.free = a.size[u]+a.size[v], 0, append(a.free, u)
}

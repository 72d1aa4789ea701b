package msa

import "container/heap"

// A Guide is a tree as a list of joins. A cluster is named after its first
// sequence, so each step joins Y into X.
type Guide []Pair

// Guide clusters the sequences by how much of each pair can be aligned. The
// most alike join first, and the likeness of a third to their union is 0.9 of
// the greater of its two plus 0.1 of their mean.
func (l *Library) Guide() Guide {
	alike := make([]map[int32]float32, l.sequences())
	for x := range alike {
		alike[x] = make(map[int32]float32, len(l.linked[x]))
	}
	var queue candidates
	for k, p := range l.pairs {
		alike[p.X][p.Y], alike[p.Y][p.X] = l.similar[k], l.similar[k]
		queue = append(queue, candidate{weight: l.similar[k], u: p.X, v: p.Y})
	}
	heap.Init(&queue)
	var guide Guide
	for len(guide) < l.sequences()-1 {
		c := queue.pop()
		if now, ok := alike[c.u][c.v]; !ok || now != c.weight {
			continue
		}
		guide = append(guide, Pair{c.u, c.v})
		delete(alike[c.u], c.v)
		delete(alike[c.v], c.u)
		for z, s := range alike[c.v] {
			if other, ok := alike[c.u][z]; ok {
				s = 0.9*max(s, other) + 0.05*(s+other)
			}
			delete(alike[z], c.v)
			alike[c.u][z], alike[z][c.u] = s, s
			queue.push(candidate{weight: s, u: min(c.u, z), v: max(c.u, z)})
		}
		alike[c.v] = nil
	}
	return guide
}

// A candidate is a merger of two clusters or columns.
type candidate struct {
	weight float32
	u, v   int32
	size   int32 // of the two columns when they were weighed
}

// candidates is a heap with the heaviest on top. Ties go by index.
type candidates []candidate

func (q candidates) Len() int      { return len(q) }
func (q candidates) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q candidates) Less(i, j int) bool {
	a, b := &q[i], &q[j]
	if a.weight != b.weight {
		return a.weight > b.weight
	}
	return a.u < b.u || a.u == b.u && a.v < b.v
}

// Push and Pop only resize, so that no candidate is boxed.
func (q *candidates) Push(any) {}
func (q *candidates) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *candidates) push(c candidate) {
	*q = append(*q, c)
	heap.Push(q, nil)
}

func (q *candidates) pop() candidate {
	top := (*q)[0]
	heap.Pop(q)
	return top
}

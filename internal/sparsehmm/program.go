package sparsehmm

import "github.com/ramus-phylo/ramus/internal/reuse"

// A term is one edge as a kernel reads it. The assembly knows this layout.
type term = struct {
	weight float64
	at     int32 // where the tile of the node at the edge's other end begins
	last   bool  // of its sum
}

// A program lists the terms of a series of sums. Each sum has at least one.
type program struct {
	terms []term
	edges []int // the edge of each term, or -1
	first []int // where the terms of each sum begin, and where they all end
	next  []int // compile's
}

// compile sorts the edges that have any weight into n sums. Place gives an
// edge's sum, and the node that it reads.
func (p *program) compile(edges []Edge, n int, place func(Edge) (sum, node int)) {
	p.first, p.next = reuse.Zeroed(p.first, n+1), reuse.Zeroed(p.next, n)
	for _, e := range edges {
		if sum, _ := place(e); e.Weight > 0 {
			p.next[sum]++
		}
	}
	for sum, terms := range p.next {
		p.first[sum+1] = p.first[sum] + max(terms, 1)
	}
	p.terms, p.edges = reuse.Zeroed(p.terms, p.first[n]), reuse.Sized(p.edges, p.first[n])
	for sum := range n {
		p.next[sum], p.edges[p.first[sum]] = p.first[sum], -1
		p.terms[p.first[sum+1]-1].last = true
	}
	for k, e := range edges {
		if sum, node := place(e); e.Weight > 0 {
			at := p.next[sum]
			p.terms[at].weight, p.terms[at].at, p.edges[at] = e.Weight, int32(node*tile), k
			p.next[sum]++
		}
	}
}

// of returns the terms of one sum.
func (p *program) of(sum int) []term { return p.span(sum, sum+1) }

// span returns the terms of the sums from lo up to hi.
func (p *program) span(lo, hi int) []term { return p.terms[p.first[lo]:p.first[hi]] }

package sparsehmm

import (
	"math"

	"github.com/ramus-phylo/ramus/internal/reuse"

	"gonum.org/v1/gonum/floats"
)

// negligible is the posterior probability below which the paths through a cell
// are dropped. All of them together are far below the rounding of any total.
const negligible = 0x1p-70

// backward is the backward pass. It works in the forward units of each cell,
// divided by the total, so a forward times a backward value is a posterior.
type backward struct {
	*grid
	outgoing program   // a sum for each node but the end, from the last to the first
	uses     []float64 // by term of outgoing, in lanes; not yet times the weight
	values   []float64 // of the tile's nodes, numbered as by target
	fronts   [3]front  // the current diagonal and the two after it

	// The posteriors of the emissions, laid out as those are.
	inserted, deleted planes
	matched           []float64
}

// A front holds, by column, the weight of going on through each state of the
// cells of a diagonal.
type front struct {
	values      planes
	factors     [3][]float64 // as in the forward pass; 0 for a cell that was dropped
	first, last int          // the columns that were not
}

var ones = cells{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}

// run returns the log of the total weight. For the residues x[i] and y[j] of
// each cell that matters it calls match, where posteriors[k*tile] belongs to
// the k-th match emission.
func (b *backward) run(g *grid, match func(i, j int, posteriors []float64)) (total float64) {
	b.prepare(g)
	last := len(g.X) + len(g.Y)
	g.unwind(func(before history, d int) bool {
		here, next, after := &b.fronts[d%3], &b.fronts[(d+1)%3], &b.fronts[(d+2)%3]
		from := max(min(next.first, after.first)-1, d-g.rows, 0)
		to := min(max(next.last, after.last-1), g.columns, d)
		b.values[g.End()*tile] = 0
		if d == last {
			from, to = len(g.Y), len(g.Y)
			g.loadTile(before, d, from)
			if total = g.logTotal(); math.IsInf(total, -1) {
				return false
			}
			b.values[g.End()*tile] = 1 / g.nodes[g.End()*tile]
		}
		here.drop()
		for j := from; j <= to; j += tile {
			g.loadTile(before, d, j)
			b.reverseTile(here, next, after, d, j)
			for k, posterior := range g.totals[:min(tile, to+1-j)] {
				if column := j + k; posterior > negligible {
					here.keep(column, &g.factors, k)
					if column > 0 && column < d {
						match(d-column-1, column-1, b.matched[k:])
					}
				}
			}
		}
		g.rows = min(g.rows, max(d-here.first, d+1-next.first))
		g.columns = min(g.columns, max(here.last, next.last))
		return g.rows >= 0 && g.columns >= 0 && g.rows+g.columns >= d-1
	})
	return total
}

func (b *backward) prepare(g *grid) {
	b.grid = g
	b.outgoing.compile(g.Edges, g.End(), func(e Edge) (int, int) { return g.End() - 1 - e.From, g.target(e.To) })
	b.uses = reuse.Zeroed(b.uses, len(b.outgoing.terms)*lanes)
	b.values, b.matched = reuse.Zeroed(b.values, (g.Nodes+g.Start())*tile), reuse.Sized(b.matched, g.Group*tile)
	b.inserted.reset(g.Group, g.inserts.stride)
	b.deleted.reset(g.Group, g.deletes.stride)
	for k := range b.fronts {
		f := &b.fronts[k]
		f.values.reset(g.Start(), len(g.Y)/tile*tile+tile+margin)
		for kind := range f.factors {
			f.factors[kind] = reuse.Zeroed(f.factors[kind], f.values.stride)
		}
		f.first, f.last = math.MaxInt32, -1
	}
}

// drop drops all the cells.
func (f *front) drop() {
	if f.first <= f.last {
		for _, factors := range f.factors {
			clear(factors[f.first : f.last+1])
		}
	}
	f.first, f.last = math.MaxInt32, -1
}

// keep lets the paths through a column count. It is cell k of the tile.
func (f *front) keep(column int, factors *[3]cells, k int) {
	f.first, f.last = min(f.first, column), column
	for kind := range factors {
		f.factors[kind][column] = factors[kind][k]
	}
}

// reverseTile computes the backward values of the loaded tile and adds up its
// counts. It leaves the posterior of each cell in b.totals.
func (b *backward) reverseTile(here, next, after *front, d, j int) {
	for group, kind := range b.Kinds {
		from, column := next, j+1
		switch kind {
		case Match:
			from = after
		case Delete:
			column = j
		}
		sent := from.values.below(group * b.Group).shifted(column)
		b.kernel.enter(b.group(b.values[b.Nodes*tile:], group), sent.data, sent.stride, ones[:], 0,
			(*cells)(from.factors[kind][column:]), &b.totals)
	}
	b.kernel.reverse(b.values, b.nodes[:b.End()*tile], b.uses, b.outgoing.terms)

	b.totals = cells{}
	clear(b.matched)
	posteriors := [3][]float64{Match: b.matched, Insert: b.inserted.data[j:], Delete: b.deleted.data[len(b.X)-d+j:]}
	for group, kind := range b.Kinds {
		dst, emit := here.values.below(group*b.Group).shifted(j), b.emissions(kind, d, j)
		b.kernel.leave(dst.data, dst.stride, b.group(b.nodes, group), b.group(b.values, group),
			emit.data, posteriors[kind], emit.stride, &b.totals)
	}
}

// collect sets the counts of edges, insertions and deletions.
func (b *backward) collect(c *Counts) {
	c.Edges, c.Singles = reuse.Zeroed(c.Edges, len(b.Edges)), reuse.Zeroed(c.Singles, len(b.Singles))
	for k, edge := range b.outgoing.edges {
		if edge >= 0 {
			c.Edges[edge] = b.Edges[edge].Weight * floats.Sum(b.uses[k*lanes:][:lanes])
		}
	}
	for k := range b.Group {
		inserted, deleted := b.inserted.below(k).data, b.deleted.below(k).data
		for j, y := range b.Y {
			c.Singles[int(y)*b.Group+k] += inserted[j+1]
		}
		for i, x := range b.X {
			c.Singles[int(x)*b.Group+k] += deleted[len(b.X)-1-i]
		}
	}
}

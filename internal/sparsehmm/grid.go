package sparsehmm

import (
	"math"

	"github.com/ramus-phylo/ramus/internal/reuse"
)

// A diagonal holds, for the cells (d−j, j) of some columns j, what each sends
// on to every state.
type diagonal struct {
	first  int       // column
	stride int       // between the planes of values
	values []float64 // a plane for each state, after a margin
	scales []scale   // from the column before the first
}

// A scale says that a cell's values are in units of 2^unit, and that together
// they are about 2^size.
type scale = struct{ unit, size int32 }

// dead is the scale of a cell that no path reaches. In any other cell's units,
// and in its own, it weighs nothing.
var dead = scale{unit: -1 << 30, size: -1 << 29}

// margin keeps in bounds the tiles that overhang a plane, and keeps planes from
// being a power of two apart.
const margin = tile + 8

// from returns the values, and a tile's scales, from column j on.
func (d *diagonal) from(j int) (planes, []scale) {
	return planes{d.values[margin+j-d.first:], d.stride}, d.scales[1+j-d.first:]
}

// history is the two diagonals that the next one is made from.
type history struct{ older, newer *diagonal }

// A grid is the forward matrix of one problem.
type grid struct {
	*Problem
	kernel   kernel
	incoming program // a sum for each node; see target

	// The emissions by column, and by row from the last to the first, so that
	// both run along a diagonal.
	inserts, deletes   planes
	matchOfY, matchOfX []int32 // add up to an index of Matches

	rows, columns int // the last of each that is still of interest

	// The current tile.
	nodes   []float64
	matches []float64 // the emissions
	factors [3]cells  // by Kind: the unit of the cell before, in this one's
	units   [tile]int32
	totals  cells

	none    diagonal    // stands for those before the first
	passing [3]diagonal // those that are not kept
	kept    []*diagonal // a stack of checkpoints
	height  int
}

// prepare lays out p for k.
func (g *grid) prepare(p *Problem, k kernel) {
	g.Problem, g.kernel, g.rows, g.columns = p, k, len(p.X), len(p.Y)
	g.incoming.compile(p.Edges, p.Nodes+p.Start(), func(e Edge) (int, int) { return g.target(e.To), e.From })
	g.nodes, g.matches = reuse.Zeroed(g.nodes, p.Nodes*tile), reuse.Sized(g.matches, p.Group*tile)

	g.inserts.reset(p.Group, len(p.Y)+margin)
	g.deletes.reset(p.Group, len(p.X)+margin)
	g.matchOfY, g.matchOfX = reuse.Zeroed(g.matchOfY, len(p.Y)+margin), reuse.Zeroed(g.matchOfX, len(p.X)+margin)
	for j, y := range p.Y {
		g.inserts.setColumn(j+1, p.Singles[int(y)*p.Group:][:p.Group])
		g.matchOfY[j+1] = y * int32(p.Group)
	}
	for i, x := range p.X {
		g.deletes.setColumn(len(p.X)-1-i, p.Singles[int(x)*p.Group:][:p.Group])
		g.matchOfX[len(p.X)-1-i] = x * int32(p.Letters*p.Group)
	}
}

// target numbers the sum that an edge leads to. What is sent on to a state is
// not that state's value in this cell, so it comes after all the nodes.
func (g *grid) target(node int) int {
	if node < g.Start() {
		return g.Nodes + node
	}
	return node
}

// origin returns the history of diagonal 0.
func (g *grid) origin() history {
	g.allot(&g.none, 0, 0)
	return history{&g.none, &g.none}
}

// allot makes room for a number of tiles from a column on. The values are left
// over from before: they are finite, and count for nothing in a dead cell.
func (g *grid) allot(d *diagonal, first, tiles int) {
	d.first, d.stride = first, tiles*tile+margin-tile
	d.values = reuse.Sized(d.values, g.Start()*d.stride+2*margin)
	d.scales = reuse.Sized(d.scales, 1+tiles*tile+margin)
	d.scales[0] = dead
	for k := 1 + tiles*tile; k < len(d.scales); k++ {
		d.scales[k] = dead
	}
}

// advance fills dst with diagonal d, and returns the history of the next.
func (g *grid) advance(before history, d int, dst *diagonal) history {
	first, last := max(0, d-g.rows), min(d, g.columns)
	g.allot(dst, first, (last-first)/tile+1)
	onward := g.incoming.span(g.Nodes, g.Nodes+g.Start())
	for j := first; j <= last; j += tile {
		g.loadTile(before, d, j)
		values, scales := dst.from(j)
		g.kernel.sum(values.data, values.stride, g.nodes, onward)
		g.kernel.measure((*[tile]scale)(scales), &g.units, &g.totals)
	}
	return history{before.newer, dst}
}

// loadTile computes the nodes of the tile that begins in column j of diagonal d.
// The cells that overhang the matrix do no harm, since none inside follows them.
func (g *grid) loadTile(before history, d, j int) {
	var sent [3]planes
	var corner, sides []scale
	sent[Match], corner = before.older.from(j - 1)
	sent[Insert], sides = before.newer.from(j - 1)
	sent[Delete] = sent[Insert].shifted(1)
	g.kernel.weigh(&g.factors, &g.units, (*[tile]scale)(corner), (*[tile + 1]scale)(sides))
	g.kernel.gather(g.matches, g.Matches, (*[tile]int32)(g.matchOfX[len(g.X)-d+j:]), (*[tile]int32)(g.matchOfY[j:]))

	g.totals = cells{}
	for group, kind := range g.Kinds {
		from, emit := sent[kind].below(group*g.Group), g.emissions(kind, d, j)
		g.kernel.enter(g.group(g.nodes, group), from.data, from.stride, emit.data, emit.stride, &g.factors[kind], &g.totals)
	}
	start := g.Start() * tile
	g.nodes[start] = 0
	if d == 0 {
		g.nodes[start], g.totals[0], g.units[0] = 1, 1, 0
	}
	g.kernel.sum(g.nodes[start+tile:], tile, g.nodes, g.incoming.span(g.Start()+1, g.Nodes))
}

// emissions returns those of the current tile.
func (g *grid) emissions(kind Kind, d, j int) planes {
	switch kind {
	case Insert:
		return g.inserts.shifted(j)
	case Delete:
		return g.deletes.shifted(len(g.X) - d + j)
	}
	return planes{g.matches, tile}
}

// group returns the tiles of one group of states.
func (g *grid) group(tiles []float64, group int) []float64 {
	return tiles[group*g.Group*tile:][:g.Group*tile]
}

// logTotal returns the log weight of ending in the tile's first cell.
func (g *grid) logTotal() float64 {
	return math.Log(g.nodes[g.End()*tile]) + float64(g.units[0])*math.Ln2
}

// unwind visits the diagonals from the last to the first, each with its
// history, for as long as visit returns true. Visit saves work by lowering
// g.rows and g.columns to the cells that it will need later.
func (g *grid) unwind(visit func(before history, d int) bool) {
	g.height = 0
	g.unwindSpan(g.origin(), 0, len(g.X)+len(g.Y)+1, visit)
}

// A span of diagonals is cut into at most maxParts parts, of either one diagonal
// or at least minPart.
const maxParts, minPart = 32, 16

// unwindSpan fills n diagonals from first on, keeping the history of each part,
// and then unwinds the parts.
func (g *grid) unwindSpan(before history, first, n int, visit func(history, int) bool) bool {
	if n == 1 {
		return visit(before, first)
	}
	part := 1
	if n > maxParts {
		part = max(minPart, (n+maxParts-1)/maxParts)
	}
	final, height := (n-1)/part, g.height
	histories := [maxParts]history{before}
	for k := range final * part {
		dst := &g.passing[k%3]
		if k%part >= part-2 {
			dst = g.push()
		}
		before = g.advance(before, first+k, dst)
		histories[k/part+1] = before
	}
	for k := final; k >= 0; k-- {
		if !g.unwindSpan(histories[k], first+k*part, min(part, n-k*part), visit) {
			return false
		}
	}
	g.height = height
	return true
}

func (g *grid) push() *diagonal {
	if g.height == len(g.kept) {
		g.kept = append(g.kept, new(diagonal))
	}
	g.height++
	return g.kept[g.height-1]
}

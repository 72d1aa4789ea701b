package sparsehmm

import "github.com/ramus-phylo/ramus/internal/reuse"

const (
	tile  = 16 // the cells that a kernel takes at once
	lanes = 4  // of the vector kernel
)

// cells is one value for each cell of a tile.
type cells = [tile]float64

// planes are rows of values, a stride apart.
type planes struct {
	data   []float64
	stride int
}

func (p *planes) reset(n, stride int) { p.data, p.stride = reuse.Zeroed(p.data, n*stride), stride }

func (p planes) shifted(columns int) planes { return planes{p.data[columns:], p.stride} }

func (p planes) below(n int) planes { return p.shifted(n * p.stride) }

func (p planes) setColumn(column int, values []float64) {
	for k, v := range values {
		p.data[k*p.stride+column] = v
	}
}

// A kernel does the arithmetic of one tile. An argument with a stride is the
// start of some planes, and the other slices of numbers are whole tiles in a row.
type kernel struct {
	// weigh chooses each cell's unit, the greatest size among the three cells
	// before it, and sets the factors that convert to it. Corner are the cells
	// that a match comes from, sides[k] an insertion and sides[k+1] a deletion.
	weigh func(factors *[3]cells, units *[tile]int32, corner *[tile]scale, sides *[tile + 1]scale)

	// measure sets the scales of cells with the given totals.
	measure func(dst *[tile]scale, units *[tile]int32, totals *cells)

	// gather sets cell c of the k-th tile of dst to table[x[c]+y[c]+k].
	gather func(dst, table []float64, x, y *[tile]int32)

	// enter sets each tile of dst to sent·emit·factor, and adds it to totals.
	enter func(dst, sent []float64, sentStride int, emit []float64, emitStride int, factor, totals *cells)

	// sum writes the sums of terms to one plane after another. A sum may read
	// those before it. best takes the greatest term in place of the sum.
	sum, best func(dst []float64, stride int, nodes []float64, terms []term)

	// reverse is sum for the backward values of nodes, from the last node to the
	// first. To each term's uses it adds the forward value of its node times the
	// backward value that it reads.
	reverse func(values, nodes, uses []float64, terms []term)

	// leave sets dst to backward·emit, and adds forward·backward to posteriors,
	// which are laid out as emit, and to totals. Where forward is 0 so is dst:
	// nothing else bounds the backward value of a state that cannot be reached.
	leave func(dst []float64, dstStride int, forward, backward, emit, posteriors []float64, emitStride int, totals *cells)
}

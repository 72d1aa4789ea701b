package pairhmm

import (
	"math"
	"slices"
)

// A kernel fills one row of the matrix at a time.
//
// A plane is one value for each column, 0 to len(y), padded to a multiple of
// the lanes. With Q vectors in a plane, column j is in lane j/Q of vector j%Q,
// so that neighboring columns are in neighboring vectors. A row is three
// planes: M, I and D.
type kernel struct {
	lanes int
	logs  bool // values are logarithms, and there is no scaling

	// forward computes row from the one above it.
	forward func(w *weights, row, above, odds, scales []float64)

	// backward replaces the M and D planes of back, the backward values of the
	// row below, with those of row. odds belongs to the row below. It adds the
	// row's posteriors to matches and inserts, and to sums the counts of the
	// transitions out of the row, not yet multiplied by their weights.
	backward func(w *weights, sums *laneSums, back, row, odds, scales, matches, inserts []float64)

	// rescale brings each cell of row near 1 and derives the new scales from
	// the old ones. factor is the second plane of scales.
	rescale func(w *weights, factor, row, scales, old []float64)

	// multiply scales dst elementwise.
	multiply func(dst, by []float64)
}

// maxLanes is the width of the widest kernel.
const maxLanes = 4

// weights are the transitions among M, I and D, indexed [from-M][to-M], each
// repeated in every lane.
type weights = [3][3][maxLanes]float64

// laneSums are partial sums for each of those transitions.
type laneSums = [3][3][maxLanes]float64

// The scales of a block of rows are two planes and a vector:
//
//	ratio[j]   the scale of column j over that of column j-1
//	factor[j]  what column j was multiplied by when the block began
//	run[lane]  the weight of inserting all the columns of a lane
func scalesSize(width int) int { return 2*width + maxLanes }

const (
	// headroom is the most bits by which a cell may drift between rescalings.
	headroom = 500
	// negligible is too small to matter beside any cell. Adding it to backward
	// values, and dropping runs below it, keeps slow subnormal numbers out.
	negligible = 0x1p-600
	// maxBlockRows bounds the rows between rescalings.
	maxBlockRows = 32
)

// blockRows returns how many rows can be filled between rescalings. From one
// row to the next a column shrinks by at most the least transition, and grows
// by at most 2·columns·(greatest odds)/(least transition).
func blockRows(p *Problem) int {
	least := 1.0
	for from := S; from <= D; from++ {
		least = min(least, slices.Min(p.Trans[from][M:]))
	}
	if least < 0x1p-250 {
		return 0
	}
	least, most := 1.0, 1.0
	for from := S; from <= D; from++ {
		least = min(least, slices.Min(p.Trans[from][M:E]))
	}
	for _, odds := range p.Odds {
		if odds > most {
			most = odds
		}
	}
	bits := math.Log2(2 * float64(len(p.Y)+1) * most / (least * least))
	return min(int(headroom/bits), maxBlockRows)
}

// planes splits a row. Cutting all three to one length lets the compiler drop
// the bounds checks in a kernel's loop.
func planes(row []float64, width int) (m, i, d []float64) {
	return row[:width], row[width:][:width], row[2*width:][:width]
}

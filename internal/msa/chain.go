package msa

import "slices"

// A cell is the gain from putting column i of one alignment with column j of another.
type cell struct {
	i, j int32
	gain float32
}

// A chain finds the best cells that rise in both i and j. That is
// Needleman-Wunsch with free gaps, in time that depends on the cells alone.
type chain struct {
	best []link // a Fenwick tree over j
	prev []link // the best chain before each cell
	last int32
}

type link struct {
	total float64
	cell  int32 // from 1; 0 is none
}

// solve returns the best total. The cells must be in order of i, with j below columns.
func (c *chain) solve(cells []cell, columns int) float64 {
	c.best, c.prev = slices.Grow(c.best[:0], columns+1)[:columns+1], c.prev[:0]
	clear(c.best)
	before := func(j int32) (best link) {
		for ; j > 0; j &= j - 1 {
			if c.best[j].total > best.total {
				best = c.best[j]
			}
		}
		return best
	}
	for from := 0; from < len(cells); from = len(c.prev) {
		for k := from; k < len(cells) && cells[k].i == cells[from].i; k++ {
			c.prev = append(c.prev, before(cells[k].j))
		}
		for k := from; k < len(c.prev); k++ {
			through := link{c.prev[k].total + float64(cells[k].gain), int32(k + 1)}
			for j := int(cells[k].j) + 1; j <= columns && through.total > c.best[j].total; j += j & -j {
				c.best[j] = through
			}
		}
	}
	best := before(int32(columns))
	c.last = best.cell
	return best.total
}

// trace returns the cells of the last solution, in order.
func (c *chain) trace(cells []cell) (path []cell) {
	for k := c.last; k > 0; k = c.prev[k-1].cell {
		path = append(path, cells[k-1])
	}
	slices.Reverse(path)
	return path
}

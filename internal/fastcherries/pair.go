// Package fastcherries pairs off the rows of an alignment, and estimates a time
// for each pair and a rate for each column, without building a tree (Prillo, Wu
// and Song 2024). It can also draw the ancestors of a given tree.
//
// Rows are symbols: those below the number of states are residues, and every
// other is missing data.
package fastcherries

import (
	"cmp"
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// A Pairer holds the rows of an alignment, packed for comparison.
type Pairer struct {
	rows, words int
	packed      []uint64 // a byte a column, whose high bit marks a residue

	// Finish, if it is not nil, pairs off each group of up to Small rows in
	// place of further splits. It returns all the pairs that the group can give.
	Finish func(group []int) [][2]int
	Small  int

	rng   *rand.Rand
	pairs [][2]int
}

// NewPairer packs one or more rows of equal length.
func NewPairer[S ~uint16](rows [][]S, states int) *Pairer {
	p := &Pairer{rows: len(rows), words: (len(rows[0]) + 7) / 8}
	p.packed = make([]uint64, len(rows)*p.words)
	for i, row := range rows {
		packed := p.row(i)
		for j, s := range row {
			if int(s) < states {
				packed[j>>3] |= (uint64(s) | 0x80) << (j & 7 * 8)
			}
		}
	}
	return p
}

// Pair returns ⌊n/2⌋ disjoint pairs of the n rows that have a residue, in
// O(n log n) comparisons. It splits the rows around two that are far apart, pairs
// each side, and then pairs the two that were left over.
func (p *Pairer) Pair(ctx context.Context, rng *rand.Rand) ([][2]int, error) {
	group := make([]member, 0, p.rows)
	for i := range p.rows {
		if slices.ContainsFunc(p.row(i), func(word uint64) bool { return word != 0 }) {
			group = append(group, member{row: i})
		}
	}
	p.rng, p.pairs = rng, nil
	p.split(ctx, group, 3*bits.Len(uint(p.rows)))
	return p.pairs, ctx.Err()
}

type member struct {
	row  int
	lean float64 // negative if the row is nearer the first pole than the second
}

func (p *Pairer) row(i int) []uint64 { return p.packed[i*p.words:][:p.words] }

// Distance returns the share of differences where both rows have a residue, or
// 1 if they have no such column.
func (p *Pairer) Distance(i, j int) float64 {
	const high, low = 0x8080808080808080, 0x7f7f7f7f7f7f7f7f
	x, y := p.row(i), p.row(j)
	shared, differ := 0, 0
	for k, a := range x {
		both := a & y[k] & high
		shared += bits.OnesCount64(both)
		differ += bits.OnesCount64(((a^y[k])&low + low) & both)
	}
	if shared == 0 {
		return 1
	}
	return float64(differ) / float64(shared)
}

// farthest returns the member of the group farthest from the given row, and
// leaves each one's distance in its lean.
func (p *Pairer) farthest(group []member, from int) int {
	best := member{lean: -1}
	for i := range group {
		m := &group[i]
		if m.lean = 0; m.row == from {
			continue
		}
		if m.lean = p.Distance(from, m.row); m.lean > best.lean {
			best = *m
		}
	}
	return best.row
}

// split pairs off a group and returns the row left over, or -1. Outliers can
// make every split lopsided, so past the given depth it cuts at the median.
func (p *Pairer) split(ctx context.Context, group []member, depth int) int {
	switch {
	case len(group) == 0:
		return -1
	case len(group) == 1:
		return group[0].row
	case len(group) <= p.Small && p.Finish != nil:
		return p.finish(group)
	case len(group) == 2:
		return p.join(group[0].row, group[1].row)
	case ctx.Err() != nil:
		return -1
	}
	x := p.farthest(group, group[p.rng.IntN(len(group))].row)
	y := p.farthest(group, x)
	cut := 0
	for i := range group {
		if m := &group[i]; m.row != y {
			m.lean -= p.Distance(y, m.row)
		}
		if group[i].lean <= 0 {
			group[i], group[cut] = group[cut], group[i]
			cut++
		}
	}
	if cut == len(group) || depth <= 0 {
		slices.SortStableFunc(group, func(a, b member) int { return cmp.Compare(a.lean, b.lean) })
		cut = len(group) / 2
	}
	return p.join(p.split(ctx, group[:cut], depth-1), p.split(ctx, group[cut:], depth-1))
}

func (p *Pairer) finish(group []member) (leftOver int) {
	rows := make([]int, len(group))
	for i, m := range group {
		rows[i] = m.row
		leftOver ^= m.row
	}
	for _, pair := range p.Finish(rows) {
		p.join(pair[0], pair[1])
		leftOver ^= pair[0] ^ pair[1]
	}
	if len(group)%2 == 0 {
		return -1
	}
	return leftOver
}

func (p *Pairer) join(a, b int) int {
	if a < 0 || b < 0 {
		return max(a, b)
	}
	p.pairs = append(p.pairs, [2]int{min(a, b), max(a, b)})
	return -1
}

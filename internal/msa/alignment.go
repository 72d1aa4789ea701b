package msa

import (
	"context"
	"math/rand/v2"
	"slices"
)

// An Alignment puts each residue of a library in a column. Columns have lasting
// names, so joining two parts costs time only for the smaller one's residues.
type Alignment struct {
	lib    *Library
	column []int32 // of each residue
	size   []int32 // of each column
	free   []int32 // unused names
	order  []int32 // the columns, from left to right

	place   []int32 // of a column within its part while a join needs it, from 1
	chain   chain
	cells   []cell
	gains   []float32
	members []int32
}

// A part is an alignment of some of the sequences.
type part struct{ sequences, columns []int32 }

// unaligned returns the state in which each residue has a column of its own.
func (l *Library) unaligned() *Alignment {
	n := len(l.owner)
	return &Alignment{lib: l, column: count(0, int32(n)), size: slices.Repeat([]int32{1}, n), place: make([]int32, n)}
}

func count(from, to int32) []int32 {
	s := make([]int32, to-from)
	for k := range s {
		s[k] = from + int32(k)
	}
	return s
}

// Progressive joins the sequences along the guide tree.
func (l *Library) Progressive(ctx context.Context, guide Guide) (*Alignment, error) {
	a := l.unaligned()
	parts := make([]part, l.sequences())
	for x := range parts {
		parts[x] = part{[]int32{int32(x)}, count(l.first[x], l.first[x+1])}
	}
	for _, step := range guide {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		small, large := parts[step.X], parts[step.Y]
		if len(small.sequences) > len(large.sequences) {
			small, large = large, small
		}
		parts[step.X] = part{append(large.sequences, small.sequences...), a.join(small, large.columns)}
		parts[step.Y] = part{}
	}
	a.order = parts[0].columns
	return a, nil
}

// join aligns a part to the columns of another so as to maximize the sum of
// scores between them, and returns the columns of the two together.
func (a *Alignment) join(small part, large []int32) []int32 {
	l := a.lib
	ends := a.groupByColumn(small)
	a.number(large)
	a.gains = slices.Grow(a.gains[:0], len(large)+1)[:len(large)+1]
	clear(a.gains)
	a.cells = a.cells[:0]
	for i := range small.columns {
		from := len(a.cells)
		for _, r := range a.members[ends[i]:ends[i+1]] {
			for _, e := range l.of(r) {
				j := a.place[a.column[e.to]]
				if j == 0 || e.score == 0 {
					continue
				}
				if a.gains[j] == 0 {
					a.cells = append(a.cells, cell{i: int32(i), j: j - 1})
				}
				a.gains[j] += float32(e.score)
			}
		}
		for k := from; k < len(a.cells); k++ {
			c := &a.cells[k]
			c.gain, a.gains[c.j+1] = a.gains[c.j+1], 0
		}
	}
	a.unnumber(large)
	a.chain.solve(a.cells, len(large))

	joined := make([]int32, 0, len(small.columns)+len(large))
	var i, j int32
	for _, c := range a.chain.trace(a.cells) {
		joined = append(append(joined, small.columns[i:c.i]...), large[j:c.j+1]...)
		i, j = c.i+1, c.j+1
		gone, kept := small.columns[c.i], large[c.j]
		for _, r := range a.members[ends[c.i]:ends[c.i+1]] {
			a.column[r] = kept
		}
		a.size[kept], a.size[gone], a.free = a.size[kept]+a.size[gone], 0, append(a.free, gone)
	}
	return append(append(joined, small.columns[i:]...), large[j:]...)
}

func (a *Alignment) number(columns []int32) {
	for k, c := range columns {
		a.place[c] = int32(k + 1)
	}
}

func (a *Alignment) unnumber(columns []int32) {
	for _, c := range columns {
		a.place[c] = 0
	}
}

// groupByColumn puts the residues of p's column i in members[ends[i]:ends[i+1]].
func (a *Alignment) groupByColumn(p part) (ends []int32) {
	ends = make([]int32, len(p.columns)+2)
	for i, c := range p.columns {
		ends[i+2] = ends[i+1] + a.size[c]
	}
	total := int(ends[len(ends)-1])
	a.members = slices.Grow(a.members[:0], total)[:total]
	a.number(p.columns)
	for _, x := range p.sequences {
		for r := a.lib.first[x]; r < a.lib.first[x+1]; r++ {
			next := &ends[a.place[a.column[r]]]
			a.members[*next] = r
			*next++
		}
	}
	a.unnumber(p.columns)
	return ends
}

// Rejoin takes some sequences out, as an alignment of their own, and joins them
// to the rest again. The sum of scores cannot fall.
func (a *Alignment) Rejoin(sequences []int32) {
	a.number(a.order)
	moved := make([]int32, len(a.order)+1) // how many residues leave each column
	each := func(do func(r, place int32)) {
		for _, x := range sequences {
			for r := a.lib.first[x]; r < a.lib.first[x+1]; r++ {
				do(r, a.place[a.column[r]])
			}
		}
	}
	each(func(_, place int32) { moved[place]++ })

	names := make([]int32, len(moved))
	small, large := part{sequences: sequences}, make([]int32, 0, len(a.order))
	for k, c := range a.order {
		n := moved[k+1]
		if n < a.size[c] {
			large = append(large, c)
		}
		if n == 0 {
			continue
		}
		if n < a.size[c] {
			a.size[c] -= n
			c, a.free = a.free[len(a.free)-1], a.free[:len(a.free)-1]
			a.size[c] = n
		}
		names[k+1], small.columns = c, append(small.columns, c)
	}
	each(func(r, place int32) { a.column[r] = names[place] })
	a.unnumber(a.order)
	a.order = a.join(small, large)
}

// RejoinRandom rejoins a random half of the sequences.
func (a *Alignment) RejoinRandom(rng *rand.Rand) {
	var sides [2][]int32
	for x := range int32(a.lib.sequences()) {
		side := rng.IntN(2)
		sides[side] = append(sides[side], x)
	}
	if len(sides[0]) > len(sides[1]) {
		sides[0] = sides[1]
	}
	if len(sides[0]) > 0 {
		a.Rejoin(sides[0])
	}
}

// Width returns the number of columns.
func (a *Alignment) Width() int { return len(a.order) }

// Columns returns for each sequence the column of each residue, from 0.
func (a *Alignment) Columns() [][]int32 {
	a.number(a.order)
	defer a.unnumber(a.order)
	rows := make([][]int32, a.lib.sequences())
	for x := range rows {
		for _, c := range a.column[a.lib.first[x]:a.lib.first[x+1]] {
			rows[x] = append(rows[x], a.place[c]-1)
		}
	}
	return rows
}

// Confidence returns for each column the expected share of its claims that are
// true. It claims of each of its residues, and each sequence paired with that
// residue's own, that the residue is homologous to what that sequence has in
// the column: a residue, or none at all.
func (a *Alignment) Confidence() []float64 {
	l := a.lib
	ends := a.groupByColumn(part{count(0, int32(l.sequences())), a.order})
	present := slices.Repeat([]int32{-1}, l.sequences())
	confidence := make([]float64, len(a.order))
	for i, c := range a.order {
		members := a.members[ends[i]:ends[i+1]]
		for _, r := range members {
			present[l.owner[r]] = c
		}
		var claims, truth int64
		for _, r := range members {
			for _, y := range l.linked[l.owner[r]] {
				if claims += certain; present[y] != c {
					truth += certain
				}
			}
			for _, e := range l.of(r) {
				if a.column[e.to] == c {
					truth += int64(e.prob)
				} else if present[l.owner[e.to]] != c {
					truth -= int64(e.prob)
				}
			}
		}
		confidence[i] = 1
		if claims > 0 {
			confidence[i] = max(0, float64(truth)/float64(claims))
		}
	}
	return confidence
}

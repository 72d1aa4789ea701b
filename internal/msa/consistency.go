package msa

import (
	"context"
	"slices"

	"github.com/ramus-phylo/ramus/internal/parallel"
)

// maxWitnesses is the most third sequences that are asked about one sequence's
// matches. It keeps the cost of a round proportional to the library's size.
const maxWitnesses = 32

// MakeConsistent does one round of the consistency transformation. The score of
// a match of x and y becomes the mean of P_xy, counted once for each of the two,
// and of P_xz·P_zy for each z that is paired with both.
func (l *Library) MakeConsistent(ctx context.Context) error {
	type scratch struct {
		sums    []uint64 // by residue
		witness []bool   // by sequence
		shared  []uint64 // likewise
	}
	workers := make([]scratch, parallel.Workers(l.threads, l.sequences()))
	// Each match is worked out once, under its earlier residue.
	scores := make([][]uint16, l.sequences())
	err := parallel.For(ctx, l.threads, l.sequences(), func(worker, x int) error {
		s := &workers[worker]
		if s.sums == nil {
			*s = scratch{make([]uint64, len(l.owner)), make([]bool, l.sequences()), make([]uint64, l.sequences())}
		}
		l.pickWitnesses(x, s.witness, s.shared)
		var fresh []uint16
		for r := l.first[x]; r < l.first[x+1]; r++ {
			later := l.from(r, l.first[x+1])
			if len(later) == 0 {
				continue
			}
			for _, e := range later {
				s.sums[e.to] = 0
			}
			for _, e := range l.of(r) {
				if s.witness[l.owner[e.to]] && e.score >= certain/200 {
					spread(s.sums, l.of(e.to), later[0].to, uint64(e.score))
				}
			}
			for _, e := range later {
				terms := (2 + s.shared[l.owner[e.to]]) * certain
				fresh = append(fresh, uint16(min((2*certain*uint64(e.score)+s.sums[e.to]+terms/2)/terms, certain)))
			}
		}
		scores[x] = slices.Clone(fresh)
		return nil
	})
	if err != nil {
		return err
	}
	mirror := slices.Clone(l.start)
	for x, fresh := range scores {
		for r := l.first[x]; r < l.first[x+1]; r++ {
			later := l.entries[mirror[r]:l.start[r+1]]
			for k := range later {
				later[k].score, l.entries[mirror[later[k].to]].score = fresh[k], fresh[k]
				mirror[later[k].to]++
			}
			fresh = fresh[len(later):]
		}
	}
	return nil
}

// spread adds factor times their scores to the sums of the entries from residue first on.
func spread(sums []uint64, entries []entry, first int32, factor uint64) {
	for k := len(entries) - 1; k >= 0 && entries[k].to >= first; k-- {
		sums[entries[k].to] += factor * uint64(entries[k].score)
	}
}

// pickWitnesses marks the witnesses for x among its partners, and counts for each
// partner the witnesses that it is paired with.
func (l *Library) pickWitnesses(x int, witness []bool, shared []uint64) {
	linked := l.linked[x]
	for _, y := range linked {
		witness[y], shared[y] = false, 0
	}
	n := min(len(linked), maxWitnesses)
	for k := range n {
		z := linked[(k*len(linked)/n+x)%len(linked)]
		witness[z] = true
		for _, y := range l.linked[z] {
			shared[y]++
		}
	}
}

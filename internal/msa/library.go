// Package msa assembles a multiple alignment from the probabilities that pairs
// of residues are homologous. It knows nothing of letters or models.
//
// Choose the pairs of sequences with [AllPairs] or [SamplePairs], and collect
// their matches in a [Library]. Then either anneal (Bradley et al. 2009), or make
// the library consistent and join along a guide tree (Do et al. 2005). Both give
// an [Alignment], which can be refined and given confidences.
package msa

import (
	"context"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/internal/paircrf"
	"github.com/ramus-phylo/ramus/internal/parallel"
)

// Least is the smallest probability worth keeping.
const Least = 0.01

// certain is probability 1 in the fixed point of an entry.
const certain = math.MaxUint16

// A Match is the probability that two residues are homologous.
type Match = paircrf.Match

// An entry links a residue to one of another sequence.
type entry struct {
	to    int32
	prob  uint16 // as the pair's own model gave it
	score uint16 // after consistency
}

// A Library holds the likely matches of each residue. Residues are numbered
// through all the sequences.
type Library struct {
	first   []int32   // residue of each sequence, and then their number
	owner   []int32   // the sequence of each residue
	pairs   []Pair    // in order
	linked  [][]int32 // for each sequence, those it is paired with, in order
	similar []float32 // for each pair, the expected share of the shorter one that can be aligned
	start   []int     // of each residue's entries, which are in order of to
	entries []entry
	threads int
}

// A Matcher appends the matches of sequences x and y that reach [Least] to dst,
// in any order. One worker makes one call at a time.
type Matcher func(worker int, dst []Match, x, y int) ([]Match, error)

// NewLibrary collects the matches of the given pairs, which must be in order, of
// sequences of the given lengths. It keeps about budget matches at most, by
// dropping the least likely ones of the vaguest pairs.
func NewLibrary(ctx context.Context, lengths []int, pairs []Pair, budget, threads int, match Matcher) (*Library, error) {
	l := &Library{pairs: pairs, threads: threads, first: make([]int32, 1), linked: make([][]int32, len(lengths))}
	for x, n := range lengths {
		l.owner = append(l.owner, slices.Repeat([]int32{int32(x)}, n)...)
		l.first = append(l.first, int32(len(l.owner)))
	}
	shorter := 0
	for _, p := range pairs {
		l.linked[p.X], l.linked[p.Y] = append(l.linked[p.X], p.Y), append(l.linked[p.Y], p.X)
		shorter += min(lengths[p.X], lengths[p.Y])
	}
	perResidue := max(2, budget/max(shorter, 1))

	type scratch struct {
		matches []Match
		cells   []cell
		chain   chain
	}
	workers := make([]scratch, parallel.Workers(threads, len(pairs)))
	found := make([][]packed, len(pairs))
	l.similar = make([]float32, len(pairs))
	err := parallel.For(ctx, threads, len(pairs), func(worker, k int) (err error) {
		s, x, y := &workers[worker], int(pairs[k].X), int(pairs[k].Y)
		if s.matches, err = match(worker, s.matches[:0], x, y); err != nil {
			return err
		}
		n := min(lengths[x], lengths[y])
		found[k] = pack(s.matches, lengths[x], perResidue*n)
		s.cells = s.cells[:0]
		for _, m := range found[k] {
			s.cells = append(s.cells, cell{int32(m.i), int32(m.j), float32(m.prob) / certain})
		}
		l.similar[k] = float32(s.chain.solve(s.cells, lengths[y])) / float32(n)
		return nil
	})
	if err != nil {
		return nil, err
	}
	l.file(found)
	return l, nil
}

// MaxLength is the most residues that a sequence may have.
const MaxLength = math.MaxUint16

type packed struct{ i, j, prob uint16 }

// pack returns up to most of the likeliest matches, in order of i and then j.
func pack(matches []Match, rows, most int) []packed {
	if len(matches) > most {
		probs := make([]float32, len(matches))
		for k, m := range matches {
			probs[k] = m.Prob
		}
		slices.Sort(probs)
		floor := probs[len(probs)-most]
		matches = slices.DeleteFunc(matches, func(m Match) bool { return m.Prob < floor })
	}
	next := make([]int32, rows+1)
	for _, m := range matches {
		next[m.I+1]++
	}
	for i := range rows {
		next[i+1] += next[i]
	}
	sorted := make([]packed, len(matches))
	for _, m := range slices.Backward(matches) {
		p, k := packed{uint16(m.I), uint16(m.J), uint16(min(m.Prob, 1)*certain + 0.5)}, next[m.I]
		for ; k > 0 && sorted[k-1].prob > 0 && sorted[k-1].i == p.i && sorted[k-1].j > p.j; k-- {
			sorted[k] = sorted[k-1]
		}
		sorted[k] = p
		next[m.I]++
	}
	return sorted
}

// file enters each match under both of its residues.
func (l *Library) file(found [][]packed) {
	l.start = make([]int, len(l.owner)+1)
	for k, p := range l.pairs {
		ofX, ofY := l.start[l.first[p.X]+1:], l.start[l.first[p.Y]+1:]
		for _, m := range found[k] {
			ofX[m.i]++
			ofY[m.j]++
		}
	}
	for r := range l.owner {
		l.start[r+1] += l.start[r]
	}
	l.entries = make([]entry, l.start[len(l.owner)])
	next := slices.Clone(l.start)
	for k, p := range l.pairs {
		for _, m := range found[k] {
			r, s := l.first[p.X]+int32(m.i), l.first[p.Y]+int32(m.j)
			l.entries[next[r]], l.entries[next[s]] = entry{s, m.prob, m.prob}, entry{r, m.prob, m.prob}
			next[r]++
			next[s]++
		}
	}
}

func (l *Library) sequences() int { return len(l.linked) }

func (l *Library) of(r int32) []entry { return l.entries[l.start[r]:l.start[r+1]] }

// from returns the entries of r that lead to residue to or a later one.
func (l *Library) from(r, to int32) []entry {
	entries := l.of(r)
	lo, hi := 0, len(entries)
	for lo < hi {
		if mid := (lo + hi) / 2; entries[mid].to < to {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return entries[lo:]
}

// between returns the entries of r that lead to sequence y.
func (l *Library) between(r, y int32) []entry {
	entries := l.from(r, l.first[y])
	n := 0
	for n < len(entries) && entries[n].to < l.first[y+1] {
		n++
	}
	return entries[:n]
}

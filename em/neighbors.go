package em

import (
	"cmp"
	"slices"

	"github.com/ramus-phylo/ramus/internal/kmer"
	"github.com/ramus-phylo/ramus/seq"
)

// comparedRows is the most sequences that are all compared with each other.
const comparedRows = 512

// closePairs returns up to maxPairs disjoint pairs of sequences, in order.
func closePairs(residues [][]seq.Symbol, a *seq.Alphabet, maxPairs int) []neighbors {
	rows := make([]int, len(residues))
	for i := range rows {
		rows[i] = i
	}
	maxPairs = min(maxPairs, len(rows))
	var matches []neighbors
	for group := range slices.Chunk(evenSample(rows, max(comparedRows, 2*maxPairs)), comparedRows) {
		matches = append(matches, matchClosest(group, residues, a)...)
	}
	slices.SortStableFunc(matches, func(p, q neighbors) int { return cmp.Compare(p.distance, q.distance) })
	matches = evenSample(matches, maxPairs)
	slices.SortFunc(matches, func(p, q neighbors) int { return p.x - q.x })
	return matches
}

// evenSample returns n evenly spaced elements of s, or all if there are fewer.
func evenSample[T any](s []T, n int) []T {
	if len(s) <= n {
		return s
	}
	sample := make([]T, n)
	for k := range sample {
		sample[k] = s[(2*k+1)*len(s)/(2*n)]
	}
	return sample
}

type neighbors struct {
	x, y     int // x < y
	distance float32
}

// matchClosest pairs off the given rows, closest first. It follows a chain of
// nearest neighbors until two are each other's, which finds the same pairs as
// sorting all the distances.
func matchClosest(rows []int, residues [][]seq.Symbol, a *seq.Alphabet) []neighbors {
	n := len(rows)
	sequences := make([][]seq.Symbol, n)
	for i, row := range rows {
		sequences[i] = residues[row]
	}
	words := kmer.New(sequences, a.Size())
	distances := make([]float32, n*n)
	for i := range n {
		for j := range i {
			d := words.Distance(i, j)
			distances[i*n+j], distances[j*n+i] = d, d
		}
	}

	var matches []neighbors
	var chain []int
	taken := make([]bool, n)
	for len(matches) < n/2 {
		if len(chain) == 0 {
			chain = append(chain, slices.Index(taken, false))
		}
		last, previous := chain[len(chain)-1], -1
		if len(chain) > 1 {
			previous = chain[len(chain)-2]
		}
		from, nearest := distances[last*n:][:n], previous // a tie ends the chain
		for j, d := range from {
			if j != last && !taken[j] && (nearest < 0 || d < from[nearest]) {
				nearest = j
			}
		}
		if nearest != previous {
			chain = append(chain, nearest)
			continue
		}
		chain, taken[last], taken[nearest] = chain[:len(chain)-2], true, true
		matches = append(matches, neighbors{rows[min(last, nearest)], rows[max(last, nearest)], from[nearest]})
	}
	return matches
}

package indel

import (
	"context"
	"math"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/msa"
	"github.com/ramus-phylo/ramus/internal/paircrf"
	"github.com/ramus-phylo/ramus/seq"
)

// proteinMatcher compares every pair under one set of weights, which were tuned
// for the accuracy of whole alignments as docs/methods.md describes. BLOSUM62 is
// softened from its own 0.5 bits a unit, since the hard pairs are distant ones.
func proteinMatcher(ctx context.Context, sequences [][]seq.Symbol, workers int) msa.Matcher {
	letters := newPairLetters(seq.Protein, sequences)
	weights := letters.weights(ctmc.LG().Freqs(), func(a, b int) float64 { return math.Exp2(0.38*blosum62[a][b] + 0.02) })
	weights.Gaps = [2]paircrf.Gap{{Open: 0.01, Extend: 0.5}, {Open: 0.0009, Extend: 0.88}}
	for x := range letters.sequences {
		favorCores(&letters.sequences[x])
	}
	spaces := make([]paircrf.Workspace, workers)
	return func(worker int, dst []msa.Match, x, y int) ([]msa.Match, error) {
		first, second := &letters.sequences[x], &letters.sequences[y]
		return spaces[worker].Posteriors(ctx, dst, weights, first, second, paircrf.Anchors(first, second, len(blosum62)), msa.Least)
	}
}

// favorCores makes hydrophobic stretches likelier to match and less likely to be
// broken by a gap. They tend to be buried, and indels fall in loops on the surface.
func favorCores(s *paircrf.Sequence) {
	total := func(from, to int) (sum float64) {
		for _, letter := range s.Letters[max(from, 0):min(to, len(s.Letters))] {
			if int(letter) < len(hydrophobicity) {
				sum += hydrophobicity[letter]
			}
		}
		return sum
	}
	for i := range s.Letters {
		s.Bias = append(s.Bias, float32(math.Exp2(0.08*total(i-2, i+3))))
		s.Flex = append(s.Flex, float32(math.Exp2(-0.29*total(i-2, i+4))))
	}
}

// hydrophobicity is the first principal component of BLOSUM62, in the order of
// [seq.Protein]. Its mean is 0 at LG's frequencies.
var hydrophobicity = [20]float64{
	0.05, -0.56, -0.80, -0.92, 0.49, -0.62, -0.86, -0.62, -0.46, 1.19,
	1.13, -0.63, 0.72, 0.80, -0.41, -0.46, 0.01, 0.33, 0.46, 0.96,
}

// blosum62 is the matrix of Henikoff and Henikoff (1992), in half bits.
var blosum62 = [20][20]float64{
	{4, -1, -2, -2, 0, -1, -1, 0, -2, -1, -1, -1, -1, -2, -1, 1, 0, -3, -2, 0},
	{-1, 5, 0, -2, -3, 1, 0, -2, 0, -3, -2, 2, -1, -3, -2, -1, -1, -3, -2, -3},
	{-2, 0, 6, 1, -3, 0, 0, 0, 1, -3, -3, 0, -2, -3, -2, 1, 0, -4, -2, -3},
	{-2, -2, 1, 6, -3, 0, 2, -1, -1, -3, -4, -1, -3, -3, -1, 0, -1, -4, -3, -3},
	{0, -3, -3, -3, 9, -3, -4, -3, -3, -1, -1, -3, -1, -2, -3, -1, -1, -2, -2, -1},
	{-1, 1, 0, 0, -3, 5, 2, -2, 0, -3, -2, 1, 0, -3, -1, 0, -1, -2, -1, -2},
	{-1, 0, 0, 2, -4, 2, 5, -2, 0, -3, -3, 1, -2, -3, -1, 0, -1, -3, -2, -2},
	{0, -2, 0, -1, -3, -2, -2, 6, -2, -4, -4, -2, -3, -3, -2, 0, -2, -2, -3, -3},
	{-2, 0, 1, -1, -3, 0, 0, -2, 8, -3, -3, -1, -2, -1, -2, -1, -2, -2, 2, -3},
	{-1, -3, -3, -3, -1, -3, -3, -4, -3, 4, 2, -3, 1, 0, -3, -2, -1, -3, -1, 3},
	{-1, -2, -3, -4, -1, -2, -3, -4, -3, 2, 4, -2, 2, 0, -3, -2, -1, -2, -1, 1},
	{-1, 2, 0, -1, -3, 1, 1, -2, -1, -3, -2, 5, -1, -3, -1, 0, -1, -3, -2, -2},
	{-1, -1, -2, -3, -1, 0, -2, -3, -2, 1, 2, -1, 5, 0, -2, -1, -1, -1, -1, 1},
	{-2, -3, -3, -3, -2, -3, -3, -3, -1, 0, 0, -3, 0, 6, -4, -2, -2, 1, 3, -1},
	{-1, -2, -2, -1, -3, -1, -1, -2, -2, -3, -3, -1, -2, -4, 7, -1, -1, -4, -3, -2},
	{1, -1, 1, 0, -1, 0, 0, 0, -1, -2, -2, 0, -1, -2, -1, 4, 1, -3, -2, -2},
	{0, -1, 0, -1, -1, -1, -1, -2, -2, -1, -1, -1, -1, -2, -1, 1, 5, -2, -2, 0},
	{-3, -3, -4, -4, -2, -2, -3, -2, -2, -3, -2, -3, -1, 1, -4, -3, -2, 11, 2, -3},
	{-2, -2, -2, -3, -2, -1, -2, -3, 2, -1, -1, -2, -1, 3, -3, -2, -2, 2, 7, -1},
	{0, -3, -3, -3, -1, -2, -2, -3, -3, 3, 1, -2, 1, -1, -2, -2, 0, -3, -1, 4},
}

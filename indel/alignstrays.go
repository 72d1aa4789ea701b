package indel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/internal/msa"
	"github.com/ramus-phylo/ramus/seq"
)

// StrayWarning names the first few of the Strays in a sentence, or returns "".
func (a AlignResult) StrayWarning() string {
	const mostNamed = 5
	if len(a.Strays) == 0 {
		return ""
	}
	var names []string
	for _, k := range a.Strays[:min(len(a.Strays), mostNamed)] {
		names = append(names, fmt.Sprintf("%q", a.Alignment.Rows[k].Name))
	}
	list, advice := strings.Join(names, ", "), "unrelated or very distant"
	if more := len(a.Strays) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	if a.Alphabet.Equal(seq.DNA) {
		advice = "unrelated, very distant or on the other strand"
	}
	return fmt.Sprintf("The likeness of %s to the rest is no more than chance gives, as when sequences are %s.", list, advice)
}

// strays returns the rows outside the largest group of sequences that plain
// likeness connects. Posteriors cannot tell, since they assume homology.
func (in *alignInput) strays(pairs []msa.Pair, columns [][]int32) (rows []int) {
	alphabet, sequences := in.translated()
	group, size := make([]int32, len(sequences)), slices.Repeat([]int{1}, len(sequences))
	for x := range group {
		group[x] = int32(x)
	}
	find := func(x int32) int32 {
		for group[x] != x {
			x, group[x] = group[x], group[group[x]]
		}
		return x
	}
	scores := newLocalScores(alphabet)
	for _, p := range pairs {
		g, h := find(p.X), find(p.Y)
		if x, y := sequences[p.X], sequences[p.Y]; g != h && scores.related(x, y, columns[p.X], columns[p.Y], len(sequences)) {
			group[h], size[g] = g, size[g]+size[h]
		}
	}
	largest := int32(slices.Index(size, slices.Max(size)))
	for k, x := range in.which {
		if x >= 0 && find(int32(x)) != largest {
			rows = append(rows, k)
		}
	}
	return rows
}

// localScores are those of a local alignment, in bits.
type localScores struct {
	states       int
	match        func(a, b seq.Symbol) float64
	open, extend float64
}

func newLocalScores(a *seq.Alphabet) localScores {
	if a.Equal(seq.Protein) {
		return localScores{a.Size(), func(x, y seq.Symbol) float64 { return blosum62[x][y] / 2 }, 5.5, 0.5}
	}
	const kept = 0.7 // the chance that a letter was never redrawn
	same, other := math.Log2(kept*float64(a.Size())+1-kept), math.Log2(1-kept)
	return localScores{a.Size(), func(x, y seq.Symbol) float64 { return other + indicator(x == y)*(same-other) }, 5.5, 1.5}
}

// related reports whether some stretch of two rows scores more than chance gives
// to any of so many sequences, by the statistics of Karlin and Altschul (1990).
// A few residues are too few to tell, and pass.
func (s localScores) related(x, y []seq.Symbol, xColumns, yColumns []int32, sequences int) bool {
	const gappedScale, fewest = 0.77, 20
	if max(len(x), len(y)) < fewest {
		return true
	}
	needed := (math.Log2(float64(len(x))*float64(len(y))*float64(sequences)) - 2) / gappedScale
	score, inGap := 0.0, false
	for i, j := 0, 0; i < len(x) && j < len(y) && score < needed; {
		gap := xColumns[i] != yColumns[j]
		if gap {
			score -= s.extend + indicator(!inGap)*s.open
		} else if int(max(x[i], y[j])) < s.states {
			score += s.match(x[i], y[j])
		}
		score, inGap = max(score, 0), gap
		column := min(xColumns[i], yColumns[j])
		if xColumns[i] == column {
			i++
		}
		if yColumns[j] == column {
			j++
		}
	}
	return score >= needed
}

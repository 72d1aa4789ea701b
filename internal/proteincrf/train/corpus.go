package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/internal/proteincrf"
	"github.com/ramus-phylo/ramus/seq"
)

// A corpus holds families of rows. Only columns in which most rows have a
// residue are trusted: curators take little care over the others.
type corpus [][]example

func readCorpus(path string) (corpus, error) {
	var c corpus
	for family, err := range seq.ScanFiles([]string{path}, seq.ReadOptions{}) {
		if err != nil {
			return nil, err
		}
		rows, err := seq.Alignment(family).Encode(seq.Protein)
		if err != nil {
			return nil, err
		}
		filled := make([]int, len(rows[0]))
		for _, row := range rows {
			for column, s := range row {
				if s != seq.Gap {
					filled[column]++
				}
			}
		}
		examples := make([]example, len(rows))
		for k, row := range rows {
			e := &examples[k]
			for column, s := range row {
				if s >= proteincrf.Letters {
					continue
				}
				if 10*filled[column] < 7*len(rows) {
					column = -1
				}
				e.letters, e.columns = append(e.letters, int32(s)), append(e.columns, column)
			}
		}
		c = append(c, examples)
	}
	return c, nil
}

// batch draws a few rows of a family, cut to one stretch of its columns. Some
// get an unrelated flank, as whole proteins have around a domain.
func (c corpus) batch(rng *rand.Rand) []*example {
	const rows, stretch, flankChance = 6, 130, 0.25
	family := c[rng.IntN(len(c))]
	for rng.Float64()*math.Sqrt(400) > math.Sqrt(float64(len(family[0].letters))) {
		family = c[rng.IntN(len(c))] // long families have more to teach
	}
	guide := family[rng.IntN(len(family))].columns
	guide = guide[rng.IntN(max(1, len(guide)-stretch+1)):]
	guide = slices.DeleteFunc(slices.Clone(guide[:min(len(guide), stretch)]), func(column int) bool { return column < 0 })
	if len(guide) == 0 {
		return nil
	}
	flank := func() []int32 {
		if rng.Float64() >= flankChance {
			return nil
		}
		other := c[rng.IntN(len(c))]
		letters := other[rng.IntN(len(other))].letters
		letters = letters[rng.IntN(len(letters)/2+1):]
		return letters[:min(len(letters), int(30*rng.ExpFloat64()))]
	}
	var batch []*example
	for _, k := range rng.Perm(len(family))[:min(rows, len(family))] {
		e := &family[k]
		inside := func(column int) bool { return column >= guide[0] && column <= guide[len(guide)-1] }
		from, to := slices.IndexFunc(e.columns, inside), len(e.columns)
		if from < 0 {
			continue
		}
		for !inside(e.columns[to-1]) {
			to--
		}
		before, after := flank(), flank()
		batch = append(batch, &example{
			letters: slices.Concat(before, e.letters[from:to], after),
			columns: slices.Concat(slices.Repeat([]int{-1}, len(before)), e.columns[from:to], slices.Repeat([]int{-1}, len(after))),
		})
	}
	return batch
}

// instructive reports whether two rows overlap well and are far enough apart
// that aligning them takes some skill.
func instructive(x, y *example) bool {
	const fewest, mostAlike = 20, 0.5
	matches, same, j := 0, 0, 0
	for i, c := range x.columns {
		for j < len(y.columns) && y.columns[j] < c {
			j++
		}
		if c >= 0 && j < len(y.columns) && y.columns[j] == c {
			if matches++; x.letters[i] == y.letters[j] {
				same++
			}
		}
	}
	return matches >= fewest && float64(same) < mostAlike*float64(matches)
}

// Package coaltest holds the exactly solved cases that test the infinite-sites
// coalescent and its samplers. An independent program found the values by
// enumerating paths and, under the Skyline, by quadrature.
package coaltest

import (
	_ "embed"
	"encoding/json"
	"testing"

	"github.com/ramus-phylo/ramus/coalescent"
)

// A Case is a data set with its posteriors under several models.
type Case struct {
	Name      string
	Sequences []string // of 0 and 1; a rooted model has the root of all 0
	Genotypes []Genotype
	Fixed     []Posterior // given N
	Skyline   []Posterior

	// Those of [DatedCases] have ages, a rate, and N for each cell of a grid.
	Ages, Grid, N []float64
	Mu            float64
	Skygrid       []Posterior
}

// A Genotype is a node of the augmented perfect phylogeny.
type Genotype struct {
	Samples   int
	Distances []int // to each tip, which identifies it
}

// A Posterior holds exact values; those that were not computed are zero.
type Posterior struct {
	Rooted bool
	N      []float64

	// The prior of a Skygrid.
	FirstMean float64 `json:"first_mean"`
	FirstSD   float64 `json:"first_sd"`
	Precision float64

	Paths       int
	Likelihood  float64 `json:"total_probability"`
	Integral    float64 // of the likelihood over the Skyline prior
	RankedTrees int     `json:"ranked_trees"`

	Root           []float64          // by genotype
	FirstEvent     []float64          `json:"first_event"`
	Clades         map[string]float64 // "023" is the clade of tips 0, 2 and 3
	FMatrix        [][]float64        `json:"f_matrix_mean"`
	Times          []float64          `json:"coalescent_time_means"`
	Height         float64            `json:"tmrca_mean"`
	HeightVariance float64            `json:"tmrca_variance"`
	LogN           []float64          `json:"log_n_mean"`
	LogNVariance   []float64          `json:"log_n_variance"`
}

//go:embed testdata/exact.json
var exact []byte

//go:embed testdata/dated.json
var dated []byte

// Cases returns the cases with tips of one age. The last is a third of the sequences of Ward et al.
// (1991), as reduced by Griffiths and Tavaré (1994).
func Cases(tb testing.TB) []Case { return decode(tb, exact) }

// DatedCases returns the cases with dated tips or a grid of sizes.
func DatedCases(tb testing.TB) []Case { return decode(tb, dated) }

func decode(tb testing.TB, text []byte) []Case {
	tb.Helper()
	var cases []Case
	if err := json.Unmarshal(text, &cases); err != nil {
		tb.Fatal(err)
	}
	return cases
}

// Phylogeny builds the phylogeny of rows of 0 and 1.
func Phylogeny(tb testing.TB, rooted bool, rows ...string) *coalescent.Phylogeny {
	tb.Helper()
	carriers := make([][]int, len(rows[0]))
	for tip, row := range rows {
		for site, letter := range row {
			if letter == '1' {
				carriers[site] = append(carriers[site], tip)
			}
		}
	}
	p, err := coalescent.NewPhylogeny(len(rows), carriers, rooted)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

package coalescent_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/floats/scalar"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/internal/coaltest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestLikelihoodOfExactCases(t *testing.T) {
	for _, c := range coaltest.Cases(t) {
		for _, want := range c.Fixed {
			data := coaltest.Phylogeny(t, want.Rooted, c.Sequences...)
			if got := must(data.LogLikelihood(want.N)); math.Abs(got-math.Log(want.Likelihood)) > 1e-10 {
				t.Errorf("%s, rooted %v: likelihood %g, want %g", c.Name, want.Rooted, math.Exp(got), want.Likelihood)
			}
		}
	}
}

func eachPath(data *coalescent.Phylogeny, s *coalescent.State, path coalescent.Path, visit func(coalescent.Path)) {
	if len(path) == data.NumEvents() {
		visit(path)
		return
	}
	for g := range int32(data.NumSites() + 1) {
		if e, ok := s.Event(g); ok {
			next := s.Clone()
			next.Apply(e)
			eachPath(data, next, append(path, g), visit)
		}
	}
}

func TestPathsOfExactCases(t *testing.T) {
	for _, c := range coaltest.Cases(t) {
		for _, want := range c.Fixed {
			if want.Paths == 0 || want.Paths > 50_000 {
				continue
			}
			data := coaltest.Phylogeny(t, want.Rooted, c.Sequences...)
			count, sum := 0, 0.0
			eachPath(data, data.Start(), nil, func(path coalescent.Path) {
				count++
				sum += math.Exp(must(data.LogProbability(path, want.N)))
			})
			if count != want.Paths || !scalar.EqualWithinRel(sum, want.Likelihood, 1e-10) {
				t.Errorf("%s, rooted %v: %d paths of probability %g, want %d of %g", c.Name, want.Rooted, count, sum, want.Paths, want.Likelihood)
			}
		}
	}
}

func TestOnlyValidListsArePaths(t *testing.T) {
	for _, rooted := range []bool{true, false} {
		data := coaltest.Phylogeny(t, rooted, "10", "10", "01", "00")
		want, got := 0, 0
		eachPath(data, data.Start(), nil, func(coalescent.Path) { want++ })
		path := make(coalescent.Path, data.NumEvents())
		for code := range 1 << (2 * len(path)) {
			for i := range path {
				path[i] = int32(code >> (2 * i) & 3) // 3 is no genotype
			}
			if _, err := data.Events(path); err == nil {
				got++
			} else if !errors.Is(err, coalescent.ErrInvalidPath) {
				t.Fatal(err)
			}
		}
		if _, err := data.Events(path[1:]); got != want || !errors.Is(err, coalescent.ErrInvalidPath) {
			t.Errorf("rooted %v: %d valid lists, want %d; a short one gives %v", rooted, got, want, err)
		}
	}
}

func splits(carriers [][]int, tips int, rooted bool) []string {
	var all []string
	for _, set := range carriers {
		row := make([]bool, tips)
		for tip := range row {
			row[tip] = slices.Contains(set, tip) != (!rooted && set[0] == 0)
		}
		all = append(all, fmt.Sprint(row))
	}
	slices.Sort(all)
	return all
}

func TestGenealogiesOfRandomPathsGiveTheDataBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range 100 {
		tips, rooted := 2+rng.IntN(20), i%2 == 0
		truth, _, err := coalescent.Simulate(rng, tips, coalescent.Exponential(2, 0))
		if err != nil {
			t.Fatal(err)
		}
		data := must(coalescent.NewPhylogeny(tips, truth.Carriers(), rooted))
		g := must(data.Genealogy(rng, data.RandomPath(rng), []float64{2}))
		if err := g.Validate(); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(splits(g.Carriers(), tips, rooted), splits(truth.Carriers(), tips, rooted)) {
			t.Fatalf("case %d: sites %v, want %v", i, g.Carriers(), truth.Carriers())
		}
	}
}

func TestLikelihoodRefusesLargeData(t *testing.T) {
	truth, _, _ := coalescent.Simulate(rand.New(rand.NewPCG(1, 2)), 100, coalescent.Exponential(30, 0))
	data := must(coalescent.NewPhylogeny(100, truth.Carriers(), false))
	if _, err := data.LogLikelihood([]float64{30}); !errors.Is(err, coalescent.ErrTooLarge) {
		t.Errorf("error %v, want %v", err, coalescent.ErrTooLarge)
	}
}

func TestSkylineDensityFollowsThePath(t *testing.T) {
	data := coaltest.Phylogeny(t, false, "1100", "1100", "1000", "0010", "0011", "0000")
	rng := rand.New(rand.NewPCG(3, 4))
	path := data.RandomPath(rng)
	mutations, j := make([]int32, 5), 0
	for _, e := range must(data.Events(path)) {
		if e.Coalesces() {
			j++
		} else {
			mutations[j]++
		}
	}
	for groups := 1; groups <= 5; groups++ {
		prior := must(coalescent.NewSkyline(6, groups))
		density := func(q []float64) float64 { return prior.LogDensity(q, mutations) }
		q, sizes := make([]float64, groups), make([]float64, 5)
		constant := density(q) - prior.LogPrior(q) - must(data.LogProbability(path, []float64{1}))
		for g := range q {
			q[g] = rng.NormFloat64()
			for j, end := prior.Group(g); j < end; j++ {
				sizes[j] = math.Exp(q[g])
			}
		}
		if want := constant + prior.LogPrior(q) + must(data.LogProbability(path, sizes)); math.Abs(density(q)-want) > 1e-12 {
			t.Errorf("%d groups: log density %g, want %g", groups, density(q), want)
		}

		derivatives := func(q []float64) (gradient, diagonal, off []float64) {
			gradient, diagonal, off = make([]float64, groups), make([]float64, groups), make([]float64, groups)
			prior.Derivatives(gradient, diagonal, off, q, mutations)
			return gradient, diagonal, off
		}
		central := &fd.Settings{Formula: fd.Central}
		gradient, diagonal, off := derivatives(q)
		if want := fd.Gradient(nil, density, q, central); !floats.EqualApprox(gradient, want, 1e-7) {
			t.Errorf("%d groups: gradient %v, want %v", groups, gradient, want)
		}
		for g := range q {
			row := fd.Gradient(nil, func(q []float64) float64 { d, _, _ := derivatives(q); return -d[g] }, q, central)
			if math.Abs(row[g]-diagonal[g]) > 1e-7 || g > 0 && math.Abs(row[g-1]-off[g]) > 1e-7 {
				t.Errorf("%d groups: row %d of the Hessian has %g and %g, want %v", groups, g, off[g], diagonal[g], row)
			}
		}
	}
}

func TestEveryGroupHasAnInterval(t *testing.T) {
	for _, tips := range []int{2, 3, 17, 101, 501} {
		for groups := 1; groups < tips; groups++ {
			s, end := must(coalescent.NewSkyline(tips, groups)), 0
			for g := range groups {
				lo, hi := s.Group(g)
				if lo != end || hi <= lo {
					t.Fatalf("%d tips, %d groups: group %d runs from %d to %d", tips, groups, g, lo, hi)
				}
				end = hi
			}
			if end != tips-1 {
				t.Fatalf("%d tips, %d groups: they end at %d", tips, groups, end)
			}
		}
	}
}

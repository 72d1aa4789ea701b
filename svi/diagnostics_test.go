package svi

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

func TestHellinger(t *testing.T) {
	halves, shifted := Hellinger([]float64{0.5, 0.5}, []float64{0.49, 0.51}), Hellinger([]float64{1, 0}, []float64{0.99, 0.01})
	if math.Abs(halves-0.00707) > 1e-5 || math.Abs(shifted-0.0708) > 1e-4 || Hellinger([]float64{1, 0}, []float64{0, 1}) != 1 {
		t.Errorf("got %v and %v", halves, shifted)
	}
}

func TestMatchedDistanceAgainstEveryPermutation(t *testing.T) {
	distribution := rapid.Custom(func(t *rapid.T) []float64 {
		p := rapid.SliceOfN(rapid.SampledFrom([]float64{0.01, 1, 2, 5}), 3, 3).Draw(t, "p")
		floats.Scale(1/floats.Sum(p), p)
		return p
	})
	rapid.Check(t, func(t *rapid.T) {
		a := rapid.SliceOfN(distribution, 1, 6).Draw(t, "a")
		b := rapid.SliceOfN(distribution, len(a), len(a)).Draw(t, "b")
		want := math.Inf(1)
		for _, order := range combin.Permutations(len(a), len(a)) {
			sum := 0.0
			for i, j := range order {
				sum += Hellinger(a[i], b[j]) / float64(len(a))
			}
			want = min(want, sum)
		}
		got, match := MatchedDistance(a, b)
		if slices.Sort(match); math.Abs(got-want) > 1e-12 || len(slices.Compact(match)) != len(a) {
			t.Fatalf("got %v by %v, want %v", got, match, want)
		}
	})
}

func TestStationaryAgainstSimulation(t *testing.T) {
	rates, n := tkf.Rates{Lambda: 0.8, Mu: 1, R: 0.4}, 4000
	m := must(tkf.New(ctmc.JC69(seq.DNA), rates))
	fields := func(s tkf.Stats) []float64 {
		return []float64{s.Births, s.Deaths, s.LinkTime, s.Time, s.Links, s.Sequences, s.Extensions, s.Fragments}
	}
	aligner, branch, draws := tkf.NewAligner(m), must(rates.At(0.3)), make([][]float64, 8)
	for _, p := range simulate(m, 2*n, 1) {
		if p.Time < 0.2 {
			continue
		}
		var counts tkf.Counts
		must(aligner.Expect(p, &counts))
		for i, v := range fields(branch.Stats(&counts.Transitions)) {
			draws[i] = append(draws[i], v)
		}
	}
	want := must(Stationary(rates, 0.3))
	for i, v := range fields(want.Stats) {
		if mean, sd := stat.MeanStdDev(draws[i], nil); math.Abs(mean-v) > 4*sd/math.Sqrt(float64(n))+1e-9 {
			t.Errorf("statistic %d: simulated %v, want %v", i, mean, v)
		}
	}
	// Over so short a time the ancestor's length explains most of the variance.
	if ratio := stat.Variance(draws[2], nil) / want.OuterVariance; ratio < 0.8 || ratio > 1.2 || math.Abs(want.LinksVariance-20) > 1e-9 {
		t.Errorf("got %+v, and a ratio of %v", want, ratio)
	}
	if _, err := Stationary(rates, 0); err == nil {
		t.Error("time 0 gave no error")
	}
}

// checkErrors compares both kinds of error with the spread over replicates,
// whose own relative error is 1/√(2·replicates).
func checkErrors(t *testing.T, replicates, pairs int, m *tkf.Model, fixTimes bool) {
	l := em.NewTKFLearner(m, em.BaumWelchOptions{FixTimes: fixTimes, Threads: 1})
	published := em.NewTKFLearner(m, em.BaumWelchOptions{FixTimes: true, Threads: 1, SingleMStep: true})
	var values, variances [2][3][]float64
	for k := range replicates {
		data := simulate(m, pairs, uint64(k))
		stats, _, err := published.Expect(t.Context(), m, data)
		if err != nil {
			t.Fatal(err)
		}
		oneStep := must(published.Maximize(t.Context(), m, stats))
		converged := must(em.Fit(t.Context(), l, m, slices.Clone(data), em.Options{Tol: 1e-4})).Model
		for kind, estimate := range []*tkf.Model{oneStep, converged} {
			for i, p := range l.Describe(estimate).Parameters {
				values[kind][i] = append(values[kind][i], p.Value)
			}
		}
		if k%5 > 0 {
			continue
		}
		for kind, errs := range [][]Uncertainty{must(StepErrors(t.Context(), published, m, data)), must(StandardErrors(t.Context(), l, converged, data))} {
			for i, u := range errs {
				variances[kind][i] = append(variances[kind][i], u.StandardError*u.StandardError)
			}
		}
	}
	for kind, name := range []string{"one step", "converged"} {
		for i, p := range l.Describe(m).Parameters {
			stated, spread := math.Sqrt(stat.Mean(variances[kind][i], nil)), stat.StdDev(values[kind][i], nil)
			t.Logf("%s, %s: stated %.4g, spread %.4g", name, p.Name, stated, spread)
			if !(math.Abs(spread/stated-1) < 3/math.Sqrt(2*float64(replicates))) {
				t.Errorf("%s, %s: the stated error is %v and the spread %v", name, p.Name, stated, spread)
			}
		}
	}
}

func TestErrorsMatchTheSpreadOfReplicates(t *testing.T) {
	checkErrors(t, 40, 150, must(tkf.New(ctmc.JC69(seq.DNA), tkf.RatesForLength(0.4, 0.5, 12))), true)
}

func TestErrorsMatchTheSpreadWithFittedTimes(t *testing.T) {
	testenv.Long(t)
	checkErrors(t, 200, 200, must(tkf.New(ctmc.LG(), tkf.RatesForLength(0.2, 0.5, 40))), false)
}

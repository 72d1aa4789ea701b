package em

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/tkf"
)

type indelStats struct{ B, D, S, L, M, T, F, E float64 }

func (s indelStats) stats() tkf.Stats {
	return tkf.Stats{Births: s.B, Deaths: s.D, LinkTime: s.S, Links: s.L, Sequences: s.M, Time: s.T, Extensions: s.F, Fragments: s.E}
}

// The values in testdata/indel.json come from an independent program working
// at 60 digits or more.
type indelReference struct {
	Pairs []struct {
		Name  string
		Stats indelStats
		Weak  tkf.Rates `json:"mstep_weak"`
	}
	EM, MSteps []struct {
		Pairs      []string
		Stats      indelStats
		Flat, Weak *tkf.Rates
	}
	Maraschino struct {
		Times       []float64
		Counts      []tkf.Transitions
		Start, Best tkf.Rates
		OneStep     tkf.Rates `json:"one_step"`
		LogStart    float64   `json:"log_start"`
		LogBest     float64   `json:"log_best"`
	}
}

func checkRates(t *testing.T, what string, got, want tkf.Rates, tol float64) {
	t.Helper()
	for _, v := range [][2]float64{{got.Lambda, want.Lambda}, {got.Mu, want.Mu}, {got.R, want.R}} {
		if !(math.Abs(v[0]-v[1]) <= tol*v[1]) {
			t.Errorf("%s: got %+v, want %+v", what, got, want)
			return
		}
	}
}

func TestMaximizeIndel(t *testing.T) {
	ref := testenv.JSON[indelReference](t, "testdata/indel.json")
	check := func(what string, s tkf.Stats, prior IndelPrior, want *tkf.Rates) {
		if want == nil {
			return
		}
		got, err := MaximizeIndel(tkf.Rates{Lambda: 1, Mu: 2, R: math.Ceil(want.R) / 2}, s, prior)
		if err != nil {
			t.Fatal(err)
		}
		checkRates(t, what, got, *want, 1e-11)
	}
	byName := map[string]tkf.Stats{}
	for _, p := range ref.Pairs {
		byName[p.Name] = p.Stats.stats()
		check(p.Name, p.Stats.stats(), WeakIndelPrior(), &p.Weak)
	}
	for _, c := range append(ref.EM, ref.MSteps...) {
		s := c.Stats.stats()
		if c.Pairs != nil {
			s = tkf.Stats{}
			for _, name := range c.Pairs {
				s.AddScaled(1, byName[name])
			}
		}
		check("flat prior", s, IndelPrior{}, c.Flat)
		check("weak prior", s, WeakIndelPrior(), c.Weak)
	}
}

func TestMaximizeIndelWithoutInformation(t *testing.T) {
	current := tkf.Rates{Lambda: 0.25, Mu: 0.5, R: 0.5}
	if got, err := MaximizeIndel(current, tkf.Stats{}, IndelPrior{}); got != current || err != nil {
		t.Errorf("no statistics gave %+v, %v", got, err)
	}
	got, err := MaximizeIndel(current, tkf.Stats{Links: 9, Sequences: 1}, IndelPrior{})
	if err != nil {
		t.Fatal(err)
	}
	checkRates(t, "time 0", got, tkf.Rates{Lambda: 0.45, Mu: 0.5, R: 0.5}, 1e-15)
	if _, err := MaximizeIndel(current, tkf.Stats{}, IndelPrior{Births: -1}); err == nil {
		t.Error("a negative pseudocount gave no error")
	}
}

func TestFitIndel(t *testing.T) {
	ref := testenv.JSON[indelReference](t, "testdata/indel.json").Maraschino
	bins := TimeBins{}
	for k, time := range ref.Times {
		bins.Add(time, 1, &ref.Counts[k])
	}
	for _, c := range []struct {
		opt  Options
		want tkf.Rates
		tol  float64
	}{
		{Options{MaxIter: 2}, ref.OneStep, 1e-11},
		{Options{Tol: 1e-12}, ref.Best, 1e-6},
	} {
		fit, err := FitIndel(t.Context(), ref.Start, bins, IndelPrior{}, c.opt)
		if err != nil {
			t.Fatal(err)
		}
		checkRates(t, "fit", fit.Model, c.want, c.tol)
		if fit.Converged && math.Abs(fit.LogLikelihood/ref.LogBest-1) > 1e-11 {
			t.Errorf("log-likelihood %v, want %v", fit.LogLikelihood, ref.LogBest)
		}
	}
}

func TestSpreadKeepsTheTotals(t *testing.T) {
	rng, exact, spread := rand.New(rand.NewPCG(1, 1)), TimeBins{}, TimeBins{}
	n := tkf.Path{tkf.Match, tkf.Match, tkf.Delete, tkf.Insert, tkf.Insert, tkf.Match, tkf.Delete, tkf.Delete}.Transitions()
	for range 1000 {
		time := math.Exp(8*rng.Float64() - 5)
		exact.Add(time, 1, &n)
		spread.Spread(time, 1, &n)
	}
	rates := tkf.Rates{Lambda: 0.09, Mu: 0.1, R: 0.6}
	want, wantLog, _ := exact.Stats(rates)
	got, gotLog, err := spread.Stats(rates)
	if err != nil || len(spread) > 90 {
		t.Fatalf("%d bins, error %v", len(spread), err)
	}
	for _, ratio := range []float64{gotLog / wantLog, got.Births / want.Births, got.LinkTime / want.LinkTime, got.Extensions / want.Extensions} {
		if !(math.Abs(ratio-1) < 1e-8) {
			t.Errorf("got %+v and %v, want %+v and %v", got, gotLog, want, wantLog)
		}
	}
}

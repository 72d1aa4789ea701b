package em

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

func randomProtein(rng *rand.Rand, n int) []seq.Symbol {
	residues, lg := make([]seq.Symbol, n), ctmc.LG()
	for i := range residues {
		residues[i] = lg.Draw(rng)
	}
	return residues
}

func TestSettleFindsTheBestTimes(t *testing.T) {
	m, _ := tkf.New(ctmc.LG(), tkf.RatesForLength(0.05, 0.5, 40))
	pairs := withoutTimes(simulatePairs(t, m.Subst(), m.Rates(), 30, 2))
	scores, err := Score(t.Context(), m, slices.Clone(pairs), ScoreOptions{})
	if err != nil {
		t.Fatal(err)
	}
	_, got, err := NewTKFLearner(m, BaumWelchOptions{}).Settle(t.Context(), m, pairs, 1e-6)
	if want := floats.Sum(scores); err != nil || math.Abs(got-want) > 1e-6 {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestFarPairsDoNotCreep(t *testing.T) {
	m, _ := tkf.New(ctmc.LG(), tkf.RatesForLength(0.05, 0, 40))
	rng, pairs := rand.New(rand.NewPCG(1, 1)), make([]tkf.Pair, 10)
	for i := range pairs {
		pairs[i] = tkf.Pair{X: randomProtein(rng, 30), Y: randomProtein(rng, 50), Time: 5}
	}
	start, _ := Score(t.Context(), m, pairs, ScoreOptions{FixTimes: true})
	best, _ := Score(t.Context(), m, slices.Clone(pairs), ScoreOptions{})
	_, before, err := NewTKFLearner(m, BaumWelchOptions{}).Expect(t.Context(), m, pairs)
	after, _ := Score(t.Context(), m, pairs, ScoreOptions{FixTimes: true})
	if err != nil || math.Abs(before-floats.Sum(start)) > 1e-8 || floats.Sum(after) < floats.Sum(best)-0.1 {
		t.Errorf("one E-step reported %v (%v) and went from %v to %v, of %v", before, err, floats.Sum(start), floats.Sum(after), floats.Sum(best))
	}
}

func TestOverhangsDoNotTrapTheFit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	shared := randomProtein(rng, 120)
	pairs := []tkf.Pair{{X: slices.Concat(randomProtein(rng, 300), shared), Y: slices.Concat(shared, randomProtein(rng, 300))}}
	if fit := train(t, ctmc.LG(), pairs, BaumWelchOptions{}); fit.Model.Rates().R < 0.9 || pairs[0].Time > 0.1 {
		t.Errorf("got %+v at time %v", fit.Model.Rates(), pairs[0].Time)
	}
}

func TestHugeFixedTimes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, time := range []float64{1e3, 1e4, 1.4e4, 1e6} {
		pairs := []tkf.Pair{{X: randomProtein(rng, 12), Y: randomProtein(rng, 15), Time: time}}
		if fit, err := BaumWelch(t.Context(), ctmc.LG(), pairs, BaumWelchOptions{FixTimes: true}); err != nil || !(fit.LogLikelihood < 0) {
			t.Errorf("time %v gave %v and %v", time, fit.LogLikelihood, err)
		}
	}
}

func TestMissingArguments(t *testing.T) {
	for _, m := range []tkf.Process{nil, (*tkf.Model)(nil)} {
		if _, err := Score(t.Context(), m, []tkf.Pair{{}}, ScoreOptions{}); err == nil {
			t.Errorf("%#v gave no error", m)
		}
	}
	if counts := (Picked{}).Composition(); counts != nil {
		t.Errorf("no pairs have the composition %v", counts)
	}
}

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

// checkGradient compares the gradient with central differences of the Forward
// algorithm, at a point moved away from start and along random directions.
func checkGradient[M tkf.Process](t *testing.T, l PairLearner[M], start M, pairs []tkf.Pair, fixTimes bool) {
	t.Helper()
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	atStart, err := l.Gradient(start, Tally{})
	ok(err)
	rng := rand.New(rand.NewPCG(3, 4))
	direction := func(length float64) []float64 {
		dx := make([]float64, len(atStart))
		for i := range dx {
			dx[i] = length * rng.NormFloat64()
		}
		return dx
	}
	at := direction(0.2)
	m, err := l.Move(start, at)
	ok(err)
	pairs = slices.Clone(pairs)
	stats, _, err := l.Settle(t.Context(), m, pairs, 1e-9)
	ok(err)
	gradient, err := l.Gradient(m, stats)
	ok(err)
	objective := func(sign float64, dx []float64) float64 {
		// Moving from the start also shows that two moves equal their sum.
		near, err := l.Move(start, floats.AddScaledTo(make([]float64, len(at)), at, sign, dx))
		ok(err)
		scores, err := Score(t.Context(), near, slices.Clone(pairs), ScoreOptions{FixTimes: fixTimes})
		ok(err)
		return floats.Sum(scores) + l.LogPrior(near)
	}
	for range 3 {
		const h = 1e-5
		dx := direction(h)
		got, want := floats.Dot(gradient, dx)/h, (objective(1, dx)-objective(-1, dx))/(2*h)
		if !(math.Abs(got-want) < 1e-6*(1+floats.Norm(gradient, 2))) {
			t.Errorf("the slope is %v, and by differences %v", got, want)
		}
	}
}

func gradientModel(t *testing.T, subst string, a *seq.Alphabet, r float64) (*tkf.Model, Constraint, []tkf.Pair) {
	t.Helper()
	matrix, c, err := StartSubst(subst, a, nil)
	if err != nil {
		t.Fatal(err)
	}
	m, err := tkf.New(matrix, tkf.RatesForLength(0.1, r, 20))
	if err != nil {
		t.Fatal(err)
	}
	return m, c, simulatePairs(t, matrix, m.Rates(), 4, 0.5)
}

func TestGradientOfTKF(t *testing.T) {
	codons, _ := seq.Codons(1)
	for _, c := range []struct {
		subst    string
		alphabet *seq.Alphabet
		r        float64
		opt      BaumWelchOptions
	}{
		{"LG", seq.Protein, 0.5, BaumWelchOptions{}},
		{"JC69", seq.DNA, 0, BaumWelchOptions{FixTimes: true}},
		{"HKY85", seq.DNA, 0.5, BaumWelchOptions{}},
		{"GTR", seq.DNA, 0, BaumWelchOptions{}},
		{"GTR", seq.DNA, 0.5, BaumWelchOptions{FixTimes: true, SingleMStep: true}},
		{"GY94", codons, 0.5, BaumWelchOptions{FixTimes: true}},
		{"GY94+F1X4ML", codons, 0.5, BaumWelchOptions{FixTimes: true}},
	} {
		t.Run(c.subst, func(t *testing.T) {
			m, constraint, pairs := gradientModel(t, c.subst, c.alphabet, c.r)
			if c.subst != "LG" {
				c.opt.FitSubst = &constraint
			}
			checkGradient(t, NewTKFLearner(m, c.opt), m, pairs, c.opt.FixTimes)
		})
	}
}

func TestGradientOfMixtureAndMixDom(t *testing.T) {
	m, _, pairs := gradientModel(t, "HKY85", seq.DNA, 0.5)
	mixture, _ := StartMixture(m, 3)
	mixDom, _ := StartMixDom(m, MixDomSize{Domains: 2, Fragments: 2, Classes: 3})
	for name, opt := range map[string]MixtureOptions{
		"default": {},
		"held":    {FixTimes: true, Constraint: &Constraint{Exchange: FixedExchange, Freqs: FixedFreqs}},
		"free":    {FixTimes: true, Constraint: &Constraint{}},
		"tied":    {FixTimes: true, Constraint: &Constraint{SharedExchange: true, ClassRates: true, FreqBlocks: []int{7, 2, 7}}},
	} {
		t.Run(name, func(t *testing.T) {
			a, err := NewMixtureLearner(mixture, opt)
			if err != nil {
				t.Fatal(err)
			}
			checkGradient(t, a.Learner, a.Start, pairs, opt.FixTimes)
			b, err := NewMixDomLearner(mixDom, opt)
			if err != nil {
				t.Fatal(err)
			}
			checkGradient(t, b.Learner, b.Start, pairs, opt.FixTimes)
		})
	}
}

func TestMoveKeepsTheConstraint(t *testing.T) {
	a, b := ctmc.JC69(seq.DNA), ctmc.JC69(seq.DNA)
	models, c := []*ctmc.Model{a, b}, Constraint{Exchange: KappaExchange, SharedExchange: true, FreqBlocks: []int{0, 0}}
	if err := moveMatrices(models, c, []float64{0, math.Ln2, math.Log(5), 0, 0, 0}); err != nil {
		t.Fatal(err)
	}
	for _, m := range models {
		if kappa, _ := m.Kappa(); math.Abs(kappa-2) > 1e-12 || math.Abs(m.Freq(0)-5.0/8) > 1e-12 {
			t.Errorf("got %v and %v", m.Exchange(), m.Freqs())
		}
	}
}

package em

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// simulatePairs returns pairs at times from 0.1 to longest.
func simulatePairs(tb testing.TB, subst *ctmc.Model, rates tkf.Rates, n int, longest float64) []tkf.Pair {
	tb.Helper()
	m, err := tkf.New(subst, rates)
	if err != nil {
		tb.Fatal(err)
	}
	rng, pairs := rand.New(rand.NewPCG(1, 2)), make([]tkf.Pair, n)
	for i := range pairs {
		if pairs[i], _, err = m.SimulatePair(rng, 0.1+(longest-0.1)*rng.Float64()); err != nil {
			tb.Fatal(err)
		}
	}
	return pairs
}

func withoutTimes(pairs []tkf.Pair) []tkf.Pair {
	pairs = slices.Clone(pairs)
	for i := range pairs {
		pairs[i].Time = 0
	}
	return pairs
}

// train runs BaumWelch to convergence. The driver hides a fall within rounding
// and reports any other, so this also shows that the objective never falls.
func train(t *testing.T, subst *ctmc.Model, pairs []tkf.Pair, opt BaumWelchOptions) Result[*tkf.Model] {
	t.Helper()
	var objectives []float64
	opt.Progress = func(s Step) { objectives = append(objectives, s.Objective) }
	fit, err := BaumWelch(t.Context(), subst, pairs, opt)
	if err != nil || !fit.Converged || !slices.IsSorted(objectives) {
		t.Fatalf("got %+v, %v, by way of %v", fit, err, objectives)
	}
	if opt.NoAcceleration && len(objectives) < fit.Iterations-1 {
		t.Errorf("only %d of %d steps gained", len(objectives), fit.Iterations)
	}
	return fit
}

func TestBaumWelchRecoversRatesWithUnknownTimes(t *testing.T) {
	truth := tkf.RatesForLength(0.03, 0.65, 70)
	pairs := withoutTimes(simulatePairs(t, ctmc.LG(), truth, 1500, 2))
	fit := train(t, ctmc.LG(), pairs, BaumWelchOptions{Options: Options{Tol: 1e-4}})
	got := fit.Model.Rates()
	t.Logf("got %+v for %+v in %d passes", got, truth, fit.Iterations)
	if math.Abs(got.Mu/truth.Mu-1) > 0.1 || math.Abs(got.R-truth.R) > 0.04 {
		t.Errorf("got %+v, want %+v", got, truth)
	}
}

func TestBaumWelchTakesKnownTimesInAnyUnit(t *testing.T) {
	const years = 1e8 // in one expected substitution
	pairs := simulatePairs(t, ctmc.LG(), tkf.RatesForLength(0.1, 0.5, 30), 20, 1)
	opt := BaumWelchOptions{FixTimes: true, IndelPrior: &IndelPrior{}}
	want := train(t, ctmc.LG(), pairs, opt).Model.Rates().Mu

	exchange := ctmc.LG().Exchange()
	floats.Scale(1/years, exchange)
	slow, err := ctmc.New(seq.Protein, exchange, ctmc.LG().Freqs())
	if err != nil {
		t.Fatal(err)
	}
	for i := range pairs {
		pairs[i].Time *= years
	}
	if got := train(t, slow, pairs, opt).Model.Rates().Mu * years; math.Abs(got/want-1) > 1e-3 {
		t.Errorf("got mu %v, want %v", got, want)
	}
}

func testHKY(t *testing.T) (truth, start *ctmc.Model, c Constraint) {
	t.Helper()
	truth, err := ctmc.HKY85(5, []float64{0.35, 0.15, 0.2, 0.3})
	if err == nil {
		start, c, err = StartSubst("HKY85", seq.DNA, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return truth, start, c
}

// With flat priors the result must be a maximum of the likelihood itself, which
// Score computes by another route.
func TestBaumWelchReachesTheMaximum(t *testing.T) {
	truth, start, hky := testHKY(t)
	known := simulatePairs(t, truth, tkf.RatesForLength(0.1, 0.5, 40), 40, 0.5)
	known = slices.DeleteFunc(known, func(p tkf.Pair) bool { return len(p.X) < 15 })
	for _, opt := range []BaumWelchOptions{
		{},
		{TKF91: true},
		{FixTimes: true},
		{Options: Options{NoAcceleration: true}},
		{SingleMStep: true},
	} {
		opt.Tol, opt.FitSubst, opt.IndelPrior, opt.SubstPrior = 1e-9, &hky, &IndelPrior{}, &SubstPrior{}
		pairs := slices.Clone(known)
		fit := train(t, start, pairs, opt)
		rates, subst := fit.Model.Rates(), fit.Model.Subst()
		if (rates.R == 0) != opt.TKF91 || !opt.FixTimes && math.Abs(subst.MeanRate()-1) > 1e-12 {
			t.Errorf("%+v: got r %v and mean rate %v", opt, rates.R, subst.MeanRate())
		}
		score := func(factors [5]float64) float64 {
			exchange, freqs := subst.Exchange(), subst.Freqs()
			exchange[1], exchange[4], freqs[0] = exchange[1]*factors[3], exchange[4]*factors[3], freqs[0]*factors[4]
			floats.Scale(1/floats.Sum(freqs), freqs)
			moved, _ := subst.With(exchange, freqs)
			m, _ := tkf.New(moved, tkf.Rates{Lambda: rates.Lambda * factors[0] * factors[1], Mu: rates.Mu * factors[1], R: rates.R * factors[2]})
			scores, err := Score(t.Context(), m, slices.Clone(pairs), ScoreOptions{FixTimes: opt.FixTimes})
			if err != nil {
				t.Fatal(err)
			}
			return floats.Sum(scores)
		}
		if got := score([5]float64{1, 1, 1, 1, 1}); math.Abs(got-fit.LogLikelihood) > 1e-6 {
			t.Errorf("%+v: Score gives %v, the fit %v", opt, got, fit.LogLikelihood)
		}
		for k := range 10 {
			factors := [5]float64{1, 1, 1, 1, 1}
			factors[k/2] = 0.999 + 0.002*float64(k%2)
			if gain := score(factors) - fit.LogLikelihood; gain > 1e-6 {
				t.Errorf("%+v: factors %v gain %v", opt, factors, gain)
			}
		}
	}
}

func TestBaumWelchFitsHKYAlikeOnAnyThreads(t *testing.T) {
	truth, start, hky := testHKY(t)
	pairs := simulatePairs(t, truth, tkf.RatesForLength(0.05, 0.5, 60), 200, 0.4)
	one, three := withoutTimes(pairs), withoutTimes(pairs)
	a := train(t, start, one, BaumWelchOptions{FitSubst: &hky, Threads: 1})
	b := train(t, start, three, BaumWelchOptions{FitSubst: &hky, Threads: 3})
	if a.LogLikelihood != b.LogLikelihood || a.Model.Rates() != b.Model.Rates() || one[7].Time != three[7].Time {
		t.Errorf("one thread gave %+v and three %+v", a, b)
	}
	// About 2,500 substitutions give κ a standard error of 6%.
	s := a.Model.Subst()
	if kappa := s.Exchange()[1] / s.Exchange()[0]; math.Abs(kappa/5-1) > 0.2 || !floats.EqualApprox(s.Freqs(), truth.Freqs(), 0.015) {
		t.Errorf("got kappa %v and frequencies %v", kappa, s.Freqs())
	}
}

func TestBaumWelchOnDegenerateData(t *testing.T) {
	_, start, hky := testHKY(t)
	for _, data := range []string{
		"/", "ACGTACGT/ACGTACGT", "AAAA/AAAA AAAAAA/AAAAA", "ACGT/", "NNNN/NNN", "AAAAAAAA/CCCCCCCC", "A/C / ACRY/ACGT",
	} {
		for _, tkf91 := range []bool{false, true} {
			var pairs []tkf.Pair
			for text := range strings.FieldsSeq(data) {
				x, y, _ := strings.Cut(text, "/")
				var p tkf.Pair
				p.X, _ = seq.DNA.Residues(x)
				p.Y, _ = seq.DNA.Residues(y)
				pairs = append(pairs, p)
			}
			t.Run(data, func(t *testing.T) {
				fit := train(t, start, pairs, BaumWelchOptions{FitSubst: &hky, TKF91: tkf91})
				if rates := fit.Model.Rates(); !(fit.LogLikelihood < 0 && rates.Mu > 1e-4 && rates.Mu < 10) {
					t.Errorf("got %+v at %v", rates, fit.LogLikelihood)
				}
			})
		}
	}
}

func TestExpectDoesNotAllocateForEachPair(t *testing.T) {
	truth, _, hky := testHKY(t)
	rates := tkf.RatesForLength(0.05, 0.5, 10)
	m, _ := tkf.New(truth, rates)
	pairs := simulatePairs(t, truth, rates, 200, 0.4)
	allocations := func(pairs []tkf.Pair) float64 {
		l := newPairLearner(truth, BaumWelchOptions{FitSubst: &hky, FixTimes: true, Threads: 1})
		return testing.AllocsPerRun(2, func() { _, _, _ = l.Expect(t.Context(), m, pairs) })
	}
	if few, many := allocations(pairs), allocations(slices.Repeat(pairs, 5)); many > few+10 {
		t.Errorf("%v allocations for 200 pairs and %v for 1,000", few, many)
	}
}

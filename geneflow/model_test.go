package geneflow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/optimize"
)

var (
	noFlow   = Params{Tau1: 0.004, Tau2: 0.006, Theta: 0.004, Shape: 10, Time: 0.35, Size: 0.25}
	allFlows = Params{Tau1: 0.004, Tau2: 0.006, Theta: 0.004, Shape: 4, Time: 0.45, Size: 0.9, AB: 0.1, AtoC: 0.15, CtoA: 0.05, BtoC: 0.08, CtoB: 0.12}
)

func (p Params) vector() []float64 {
	return []float64{p.Tau1, p.Tau2, p.Theta, 1 / p.Shape, p.Time, p.Size, p.AtoC, p.CtoA, p.AB, p.BtoC, p.CtoB}
}

func simulate(tb testing.TB, seed uint64, p Params, n, sites int) ([]Locus, []Truth) {
	tb.Helper()
	rng := rand.New(rand.NewPCG(seed, 0))
	var truths []Truth
	sel, err := Select(func(yield func(GeneTree, error) bool) {
		for range n {
			g, truth, err := Simulate(rng, p, sites/2+rng.IntN(sites))
			if truths = append(truths, truth); !yield(g, err) {
				return
			}
		}
	}, SimulatedTaxa(), Filters{})
	if err != nil || len(sel.Loci) != n {
		tb.Fatalf("kept %d of %d loci, error %v", len(sel.Loci), n, err)
	}
	return sel.Loci, truths
}

func TestGradients(t *testing.T) {
	loci, _ := simulate(t, 1, allFlows, 8, 1000)
	models := map[Model]optimize.Func{
		Integrated: newIntegrated(newDataset(loci, true, 1), 2, true).logLikelihood,
		Aphid:      newAphid(newDataset(loci, false, 1), 3).logLikelihood,
	}
	values := map[Quantity]float64{Tau1: 0.003, Tau2: 0.007, Theta: 0.005, PAB: 0.1, PAC: 0, PBC: 0.2, POld: 0.3}
	rapid.Check(t, func(t *rapid.T) {
		f := &fitter{means: meanLengths(loci), Options: Options{
			Model: rapid.SampledFrom([]Model{Integrated, Aphid}).Draw(t, "model"),
			Times: []float64{1, 0.6, 0.2}, FitTimes: rapid.Bool().Draw(t, "fit times"), Hold: map[Quantity]float64{},
		}}
		for _, q := range f.Model.holdable() {
			if rapid.Bool().Draw(t, string(q)) {
				f.Hold[q] = values[q]
			}
		}
		f.Options, _ = f.withDefaults()
		h := f.newHypothesis(f.Hold)
		transform, start := h.transform, h.starts()[0]
		if f.Model == Aphid {
			transform, start = aphidTransform(f.Options), f.aphidStart(0.003)
		}
		_, n := transform.Dims()
		scores := make([]float64, n)
		if err := transform.Scores(scores, start); err != nil {
			t.Fatal(err)
		}
		floats.Add(scores, rapid.SliceOfN(rapid.Float64Range(0, 0.5), n, n).Draw(t, "shift"))
		if err := optimize.CheckGradient(optimize.Reparametrize(models[f.Model], transform), scores, 1e-5); err != nil {
			t.Fatal(err)
		}
	})
}

// The simulator follows lineages and knows nothing of the blocks or quadrature,
// so under the true parameters it checks them: every score has mean 0, and the
// posteriors are calibrated.
func TestLikelihoodAgreesWithTheSimulator(t *testing.T) {
	const batches, size = 40, 250
	x := allFlows.vector()
	var grads [numParams][]float64
	var sources [3]Sources
	observed, posterior := map[string]float64{}, map[string]float64{}
	var conflict [2]float64 // by ILS and by flow
	for batch := range batches {
		loci, truths := simulate(t, uint64(batch), allFlows, size, 1000)
		m, grad := newIntegrated(newDataset(loci, true, 1), baseNodes, true), make([]float64, numParams)
		m.logLikelihood(grad, x)
		for i, g := range grad {
			grads[i] = append(grads[i], g)
		}
		res := Result{Estimates: map[Quantity]Estimate{}}
		m.describe(&res, x)
		sources = res.Sources
		for i, truth := range truths {
			near(t, "the sum of the posteriors", floats.Sum(res.Posteriors[i]), 1, 1e-12)
			observed["GF_"+truth.Flow]++
			for j, s := range res.Scenarios {
				posterior[s.Name] += res.Posteriors[i][j]
			}
			if truth.Topology != AB {
				conflict[strings.Count(truth.Flow, "C")]++
			}
		}
	}
	for _, g := range grads {
		near(t, "a mean score, in standard errors", floats.Sum(g)/floats.Norm(g, 2), 0, 3.5)
	}
	for _, name := range flowNames {
		n := observed["GF_"+name]
		near(t, "the posterior count of "+name, posterior["GF_"+name], n, 3.5*math.Sqrt(n))
	}
	ils, flow := conflicts(sources)
	near(t, "conflict through ILS", conflict[0], ils*batches*size, 3.5*math.Sqrt(conflict[0]))
	near(t, "conflict through flow", conflict[1], flow*batches*size, 3.5*math.Sqrt(conflict[1]))
	near(t, "conflict_gf", newHistory(x).quantity(ConflictGF, x).value, flow, 1e-15)
	near(t, "the sum of the sources", ils+flow+sources[AB].NoEvent+sources[AB].ILS+sources[AB].Flow, 1, 1e-15)
}

// plainAphid is aphid's likelihood with one time of flow, as the paper has it.
func plainAphid(loci []Locus, x []float64) (logLikelihood float64) {
	tau1, tau2, theta, ab, ac, bc, g := x[0], x[1], x[2], x[3], x[4], x[5], (1-x[iLags])*x[0]
	none, q := 1-ab-ac-bc, math.Exp(-2*(tau2-tau1)/theta)
	early, late, u, v := tau1+theta/2, tau2+theta/2, tau2+theta/6, tau2+2*theta/3
	scenarios := []struct {
		topology    Topology
		prior, u, v float64
	}{
		{AB, none * (1 - q), early, late}, {AB, none * q / 3, u, v}, {AC, none * q / 3, u, v}, {BC, none * q / 3, u, v},
		{AB, ab, g, late}, {AC, ac / 2, g, early}, {AC, ac / 2, g, late}, {BC, bc / 2, g, early}, {BC, bc / 2, g, late},
	}
	depth := 0.0
	for _, l := range loci {
		depth += l.Depth / float64(len(loci))
	}
	for _, l := range loci {
		var terms []float64
		for _, s := range scenarios {
			if l.Topology != Unresolved && l.Topology != s.topology {
				continue
			}
			expected, term := [4]float64{s.u, s.u, s.u, s.v - s.u}, math.Log(s.prior)
			expected[s.topology.third()] = s.v
			for j, n := range l.counts() {
				term += distuv.Poisson{Lambda: float64(l.Sites) * l.Depth / depth * expected[j]}.LogProb(n)
			}
			terms = append(terms, term)
		}
		logLikelihood += floats.LogSumExp(terms)
	}
	return logLikelihood
}

func TestAphidMatchesItsPlainTwin(t *testing.T) {
	for _, sites := range []int{300, 3_000_000} {
		loci, _ := simulate(t, 2, allFlows, 300, sites)
		x := []float64{0.004, 0.006, 0.003, 0.1, 0, 0.2, 1, 0.3}
		want := plainAphid(loci, x)
		near(t, "lnL", newAphid(newDataset(loci, false, 0), 1).logLikelihood(make([]float64, len(x)), x), want, -1e-11*want)
	}
}

func TestFitFindsAPulseWhateverTheThreads(t *testing.T) {
	p := noFlow
	p.CtoB = 0.2
	loci, _ := simulate(t, 3, p, 200, 1000)
	for _, model := range []Model{Aphid, Integrated} {
		opt := Options{Model: model, Threads: 1, Hold: map[Quantity]float64{PAB: 0}}
		res := mustFit(t, loci, opt)
		if e := res.Estimates; res.Test.Verdict() != Evidence || model == Integrated && math.Abs(e[PBC].Value-0.2) > 0.1 {
			t.Errorf("%v: %v %v", model, res.Test, e)
		}
		opt.Threads = 3
		if diff := cmp.Diff(res, mustFit(t, loci, opt)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestHeldQuantities(t *testing.T) {
	loci, _ := simulate(t, 4, allFlows, 25, 1000)
	for _, hold := range []map[Quantity]float64{
		{Tau2: 0.002, PAB: 0.1},
		{Tau1: 0.02, PAC: 0.2, PAB: 0},
		{Tau1: 0.004, Tau2: 0.006, Theta: 0.004, PAC: 0, PBC: 0},
		{PAB: 0.3, PAC: 0.066, PBC: 0.3},
		{PAC: 0.666, PAB: 0},
	} {
		for _, model := range []Model{Aphid, Integrated} {
			res := mustFit(t, loci, Options{Model: model, Hold: hold, Intervals: model == Aphid})
			value := func(q Quantity) float64 { return res.Estimates[q].Value }
			for q, v := range hold {
				if e := res.Estimates[q]; e != (Estimate{Value: v, Held: true}) {
					t.Errorf("%v holding %v: %s is %+v", model, hold, q, e)
				}
			}
			if sum := value(PAB) + value(PAC) + value(PBC); value(Tau1) >= value(Tau2) || sum > 1 || model == Aphid && sum > 0.666+1e-12 {
				t.Errorf("%v holding %v: %v", model, hold, res.Estimates)
			}
			if model == Integrated {
				near(t, "p_ac", res.Params.AtoC+res.Params.CtoA, value(PAC), 1e-15)
			}
		}
	}
}

func TestFittedTimesGain(t *testing.T) {
	p := noFlow
	p.CtoB, p.Time = 0.3, 0.1
	loci, _ := simulate(t, 5, p, 400, 1000)
	fixed, fitted := mustFit(t, loci, Options{Model: Aphid}), mustFit(t, loci, Options{Model: Aphid, FitTimes: true})
	if g := fitted.Times; fitted.LogLikelihood < fixed.LogLikelihood+10 || g[1] > 0.3 || g[0] < g[1] || !slices.Equal(fixed.Times, []float64{1, 0.5}) {
		t.Errorf("lnL %g at %v, and %g at %v", fitted.LogLikelihood, g, fixed.LogLikelihood, fixed.Times)
	}
}

func TestLongLociGetMoreNodes(t *testing.T) {
	loci, _ := simulate(t, 6, noFlow, 30, 40_000)
	res := mustFit(t, loci, Options{Hold: map[Quantity]float64{PAB: 0, PAC: 0, PBC: 0}})
	at := func(nodes int) float64 {
		return newIntegrated(newDataset(loci, true, 0), nodes, false).logLikelihood(make([]float64, numParams), res.Params.vector())
	}
	near(t, "lnL", res.LogLikelihood, at(48), 0.1)
	if math.Abs(at(baseNodes)-at(48)) < 0.1 {
		t.Error("the base rule suffices for these loci, so the test shows nothing")
	}
}

func TestCanceledFitKeepsItsBest(t *testing.T) {
	loci, _ := simulate(t, 7, allFlows, 20, 1000)
	for _, model := range []Model{Aphid, Integrated} {
		for _, stage := range []string{"", "fit", "interval of tau2"} {
			ctx, cancel := context.WithCancel(t.Context())
			progress := func(s Step) {
				if s.Stage == stage {
					cancel()
				}
			}
			progress(Step{})
			res, err := Fit(ctx, loci, Options{Model: model, Intervals: true, Progress: progress})
			cancel()
			usable := res.LogLikelihood < 0 && len(res.Posteriors) == len(loci) && res.Estimates[Theta].Value > 0
			if !errors.Is(err, context.Canceled) || res.Converged || !usable || res.Estimates[Tau2].HasInterval {
				t.Errorf("%v canceled at %q: lnL %g, %v, error %v", model, stage, res.LogLikelihood, res.Estimates, err)
			}
		}
	}
}

func TestDegenerateLociGiveNumbers(t *testing.T) {
	for name, loci := range map[string][]Locus{
		"one":        {{Sites: 1000, Topology: AC, Tips: [3]float64{0.003, 0.008, 0.002}, Internal: 0.001, Depth: 0.02}},
		"unresolved": {{Sites: 10, Topology: Unresolved, Tips: [3]float64{0.1, 0, 0}, Depth: 0.1}, {Sites: 10, Topology: Unresolved}},
	} {
		for _, model := range []Model{Aphid, Integrated} {
			res, err := Fit(t.Context(), loci, Options{Model: model, Intervals: model == Aphid})
			values := slices.Concat(res.Posteriors...)
			for _, e := range res.Estimates {
				values = append(values, e.Value, e.Low, e.High, res.LogLikelihood, res.Test.LR)
			}
			if err != nil || floats.HasNaN(values) || res.Test.Verdict() != NoEvidence {
				t.Errorf("%s, %v: %+v, error %v", name, model, res, err)
			}
		}
	}
}

func TestFitRefusals(t *testing.T) {
	good := []Locus{{Sites: 100, Tips: [3]float64{0.01, 0.01, 0.02}, Depth: 0.1}}
	for want, c := range map[string]struct {
		loci []Locus
		opt  Options
	}{
		"no loci":                      {},
		"no locus has a substitution":  {loci: []Locus{{Sites: 9}}},
		"0 sites":                      {loci: []Locus{{}}},
		"length of NaN":                {loci: []Locus{{Sites: 9, Internal: math.NaN()}}},
		"no Depth":                     {[]Locus{{Sites: 9, Internal: 1}}, Options{Model: Aphid}},
		"sum to 1.1, past their bound": {good, Options{Hold: map[Quantity]float64{PAB: 0.5, PBC: 0.6}}},
		"not above tau1":               {good, Options{Hold: map[Quantity]float64{Tau1: 0.2, Tau2: 0.1}}},
		"p_old cannot be held":         {good, Options{Hold: map[Quantity]float64{POld: 0.5}}},
		"descending":                   {good, Options{Model: Aphid, Times: []float64{0.5, 1}, FitTimes: true}},
	} {
		if _, err := Fit(t.Context(), c.loci, c.opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for test, want := range map[FlowTest]Verdict{
		{HasLR: true, LR: 25, AsymmetryP: 0.9}:  Evidence,
		{HasLR: true, LR: 10, AsymmetryP: 0.01}: Evidence,
		{HasLR: true, LR: 19, AsymmetryP: 0.06}: Inconclusive,
		{HasLR: true, LR: 2, AsymmetryP: 0.01}:  Inconclusive,
		{HasLR: true, LR: 5, AsymmetryP: 0.5}:   NoEvidence,
		{AsymmetryP: 0.01}:                      Evidence,
		{AsymmetryP: 1}:                         NoEvidence,
	} {
		if got := test.Verdict(); got != want || !strings.Contains(test.String(), "is "+string(want)) {
			t.Errorf("%#v: got %q (%v), want %q", test, got, test, want)
		}
	}
	near(t, "the p-value of 0 against 10", asymmetryP(0, 10), 2.0/1024, 1e-15)
}

func TestIntervalCoverage(t *testing.T) {
	testenv.Long(t)
	const replicates, loci = 40, 300
	p := noFlow
	p.CtoB = 0.1
	truth, covered := newHistory(p.vector()), map[Quantity]int{}
	for seed := range uint64(replicates) {
		data, _ := simulate(t, 100+seed, p, loci, 1000)
		res := mustFit(t, data, Options{Intervals: true, Threads: 1})
		checkAllIntervals(t, &res)
		for q, e := range res.Estimates {
			if v := truth.quantity(q, p.vector()).value; e.Low <= v && v <= e.High {
				covered[q]++
			}
		}
	}
	t.Logf("covered, of %d: %v", replicates, covered)
	for _, q := range Integrated.Quantities() {
		// Each quantity fails by chance about once in a thousand runs.
		if chance := (distuv.Binomial{N: replicates, P: 0.95}).CDF(float64(covered[q])); chance < 1e-3 {
			t.Errorf("the interval of %s covered the truth %d times in %d", q, covered[q], replicates)
		}
	}
}

// Aphid's scores have no gradient on a bound, which must not pass for the other
// end of the interval.
func TestAphidIntervalLeavesItsBound(t *testing.T) {
	for seed, q := range map[uint64]Quantity{38: POld, 52: PBC, 58: PAC} {
		loci, _ := simulate(t, seed, noFlow, 30, 1000)
		res := mustFit(t, loci, Options{Model: Aphid, Intervals: true})
		e := res.Estimates[q]
		end := e.High
		if q == POld {
			end = e.Low
		}
		held := mustFit(t, loci, Options{Model: Aphid, Hold: map[Quantity]float64{q: end}})
		near(t, fmt.Sprintf("the drop in lnL at %s = %g", q, end), res.LogLikelihood-held.LogLikelihood, 1.92, 0.05)
	}
}

func BenchmarkLikelihood(b *testing.B) {
	all, _ := simulate(b, 1, allFlows, 100_000, 1000)
	for _, loci := range [][]Locus{all[:5000], all} {
		for _, c := range []struct {
			model Model
			f     optimize.Func
			x     []float64
		}{
			{Integrated, newIntegrated(newDataset(loci, true, 1), baseNodes, true).logLikelihood, point},
			{Aphid, newAphid(newDataset(loci, false, 1), 2).logLikelihood, aphidPoint},
		} {
			b.Run(fmt.Sprintf("%v/%d", c.model, len(loci)), func(b *testing.B) {
				for grad := make([]float64, len(c.x)); b.Loop(); {
					c.f(grad, c.x)
				}
			})
		}
	}
}

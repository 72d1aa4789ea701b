package svi

import (
	"context"
	"errors"
	"iter"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

var (
	methods = []Method{EM, BFGS, SVI, Adam}
	truth   = tkf.RatesForLength(0.1, 0.6, 25)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func simulate(m tkf.Process, n int, seed uint64) []tkf.Pair {
	rng, pairs := rand.New(rand.NewPCG(seed, 1)), make([]tkf.Pair, n)
	for i := range pairs {
		var err error
		if pairs[i], _, err = m.SimulatePair(rng, 0.1+0.2*float64(i%2)); err != nil {
			panic(err)
		}
	}
	return pairs
}

// smallProblem has short DNA pairs and a start far from the truth.
func smallProblem(n int, opt em.BaumWelchOptions) Problem[*tkf.Model, tkf.Pair] {
	subst := ctmc.JC69(seq.DNA)
	start := must(tkf.New(subst, tkf.RatesForLength(0.3, 0.3, 25)))
	return Problem[*tkf.Model, tkf.Pair]{
		Learner: em.NewTKFLearner(start, opt), Start: start, Items: simulate(must(tkf.New(subst, truth)), n, 1),
	}
}

func stream[D any](items []D) iter.Seq2[D, error] {
	return func(yield func(D, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func checkRates(t *testing.T, what any, got, want tkf.Rates, tol float64) {
	t.Helper()
	if !(max(math.Abs(got.Lambda/want.Lambda-1), math.Abs(got.Mu/want.Mu-1), math.Abs(got.R/want.R-1)) <= tol) {
		t.Errorf("%v: got %+v, want %+v within %g", what, got, want, tol)
	}
}

// batchLearner takes a whole batch as one item, so that a test can choose them.
type batchLearner struct{ em.PairLearner[*tkf.Model] }

func (l batchLearner) Expect(ctx context.Context, m *tkf.Model, batches [][]tkf.Pair) (em.Tally, float64, error) {
	stats, logLikelihood, err := l.PairLearner.Expect(ctx, m, batches[0])
	stats.Scale(1 / float64(len(batches[0])))
	return stats, logLikelihood, err
}

// The steps in testdata/published.json come from an independent program.
func TestPublishedSVI(t *testing.T) {
	ref := testenv.JSON[struct {
		Freqs, Exchange []float64
		Start           tkf.Rates
		Pairs           []struct {
			X, Y string
			T    float64
		}
		Batches [][]int
		Steps   []tkf.Rates
	}](t, "testdata/published.json")
	start := must(tkf.New(must(ctmc.New(seq.DNA, ref.Exchange, ref.Freqs)), ref.Start))
	batches := make([][]tkf.Pair, len(ref.Batches))
	for k, batch := range ref.Batches {
		for _, i := range batch {
			p := ref.Pairs[i]
			batches[k] = append(batches[k], tkf.Pair{X: must(seq.DNA.Residues(p.X)), Y: must(seq.DNA.Residues(p.Y)), Time: p.T})
		}
	}
	for k, want := range ref.Steps {
		fit := must(Fit(t.Context(), Problem[*tkf.Model, []tkf.Pair]{
			Learner: batchLearner{em.NewTKFLearner(start, em.BaumWelchOptions{SingleMStep: true, FixTimes: true})},
			Start:   start, Stream: stream(batches[:k+1]), StreamSize: len(ref.Pairs),
		}, Options{BatchSize: 1, Schedule: RobbinsMonro(10, 0.7), NoAveraging: true}))
		checkRates(t, k, fit.Model.Rates(), want, 1e-11)
	}
}

func TestMethodsAgree(t *testing.T) {
	var want Result[*tkf.Model]
	for _, method := range methods {
		fit := must(Fit(t.Context(), smallProblem(600, em.BaumWelchOptions{FixTimes: true}), Options{Method: method}))
		if method == EM {
			want = fit
		}
		// The data's own standard error in μ is about 8%.
		tol := map[Method]float64{BFGS: 2e-3, SVI: 0.04, Adam: 0.04}[method]
		checkRates(t, method, fit.Model.Rates(), want.Model.Rates(), tol)
		if !fit.Converged || fit.Estimated || math.Abs(fit.LogLikelihood-want.LogLikelihood) > 0.5 {
			t.Errorf("%s: converged %v at %v, and EM at %v", method, fit.Converged, fit.LogLikelihood, want.LogLikelihood)
		}
	}
}

// meanLearner estimates the mean of its items. An item also counts its visits,
// and a negative one feeds a group of its own.
type meanLearner struct{}

type number struct {
	value  float64
	visits int
}

func (meanLearner) Expect(_ context.Context, m float64, items []number) (em.Tally, float64, error) {
	stats, logLikelihood := em.Tally{}, 0.0
	for i := range items {
		items[i].visits++
		stats.Counts("items", 1)[0]++
		stats.Counts("sum", 1)[0] += items[i].value
		if items[i].value < 0 {
			stats.Counts("rare", 1)[0]++
		}
		logLikelihood -= (items[i].value - m) * (items[i].value - m) / 2
	}
	return stats, logLikelihood, nil
}

func (meanLearner) Maximize(_ context.Context, _ float64, stats em.Tally) (float64, error) {
	return stats.Total("sum")[0] / stats.Total("items")[0], nil
}

func numbers(n int, value func(int) float64) []number {
	items := make([]number, n)
	for i := range items {
		items[i].value = value(i)
	}
	return items
}

func index(i int) float64 { return float64(i) }

func TestEveryItemIsVisitedOnceInAPassAndKeepsItsState(t *testing.T) {
	items := numbers(23, index)
	fit := must(Fit(t.Context(), Problem[float64, number]{Learner: meanLearner{}, Items: items}, Options{BatchSize: 5, MaxIter: 20}))
	// Four passes and the final scoring; the result averages the last three.
	if slices.ContainsFunc(items, func(n number) bool { return n.visits != 5 }) || fit.Visits != 4*23 || math.Abs(fit.Model-11) > 1e-12 {
		t.Errorf("got %v after %d visits, and items %v", fit.Model, fit.Visits, items)
	}
}

func TestAveraging(t *testing.T) {
	for _, c := range []struct {
		steps int
		opt   Options
		want  float64
	}{
		{30, Options{Schedule: Constant(1), BurnIn: 0.5}, (15 + 29) / 2.0},
		{400, Options{}, (96 + 399) / 2.0}, // blocks of 16
		{30, Options{Schedule: Constant(1), NoAveraging: true}, 29},
		{30, Options{Schedule: Harmonic(), NoAveraging: true}, 29 / 2.0},
	} {
		c.opt.BatchSize = 1
		fit := must(Fit(t.Context(), Problem[float64, number]{Learner: meanLearner{}, Stream: stream(numbers(c.steps, index))}, c.opt))
		if math.Abs(fit.Model-c.want) > 1e-9 || fit.Converged || !fit.Estimated {
			t.Errorf("%+v: got %v, converged %v, want %v", c.opt, fit.Model, fit.Converged, c.want)
		}
	}
}

func TestEffectiveSampleSizes(t *testing.T) {
	items := numbers(40, func(i int) float64 { return float64(i%4*i - 1) }) // every fourth is negative
	fit := must(Fit(t.Context(), Problem[float64, number]{Learner: meanLearner{}, Stream: stream(items)}, Options{BatchSize: 1, Schedule: Harmonic()}))
	last := fit.History[len(fit.History)-1]
	rare := last.Groups[1]
	if math.Abs(last.ESS-40) > 1e-9 || rare.Name != "rare" || math.Abs(rare.ESS-10) > 1e-9 ||
		math.Abs(rare.Count-10) > 1e-9 || math.Abs(rare.Change-1/39.0) > 1e-12 || last.StepSize != 1/40.0 {
		t.Errorf("got %+v", last)
	}

	var a Average
	for range 500 {
		a.Update(0.1, em.Tally{})
	}
	if got, want := a.Overall.ESS(), (2-0.1)/0.1; math.Abs(got-want) > 1e-9 {
		t.Errorf("constant steps gave %v, want %v", got, want)
	}
}

func TestMemoryDoesNotGrowWithTheStream(t *testing.T) {
	var heap []uint64
	endless := func(yield func(number, error) bool) {
		for i := 0; ; i++ {
			if !yield(number{value: float64(i)}, nil) {
				return
			}
		}
	}
	fit := must(Fit(t.Context(), Problem[float64, number]{Learner: meanLearner{}, Stream: endless}, Options{
		BatchSize: 20, MaxIter: 16_000,
		Progress: func(s Step) {
			if s.Iteration == 1000 || s.Iteration == 16_000 {
				var m runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&m)
				heap = append(heap, m.HeapAlloc)
			}
		},
	}))
	// Keeping the items would take 4.8 MB, and keeping the steps 4 MB.
	if heap[1] > heap[0]+200_000 || len(fit.History) > maxHistory+1 || fit.History[len(fit.History)-1].Iteration != 16_000 {
		t.Errorf("the heap went %v, with %d steps kept", heap, len(fit.History))
	}
}

func TestEarlyStoppingReturnsTheBestModel(t *testing.T) {
	// The estimate rises past the held-out value and never comes back.
	fit := must(Fit(t.Context(), Problem[float64, number]{
		Learner: meanLearner{}, Stream: stream(numbers(100, index)), HeldOut: []number{{value: 7}},
	}, Options{BatchSize: 1, Schedule: Constant(1), NoAveraging: true, ScoreEvery: 2, Patience: 3}))
	if fit.Model != 7 || !fit.StoppedEarly || fit.Iterations != 14 || fit.History[7].HeldOut != 0 || !math.IsNaN(fit.History[6].HeldOut) {
		t.Errorf("got %+v", fit)
	}

	for _, method := range methods {
		p := smallProblem(30, em.BaumWelchOptions{FixTimes: true})
		p.HeldOut = simulate(p.Start, 60, 2)
		fit := must(Fit(t.Context(), p, Options{Method: method, ScoreEvery: 1, Patience: 2}))
		best, score := math.Inf(-1), 0.0
		for _, s := range fit.History {
			best = max(best, s.HeldOut)
		}
		for _, s := range must(em.Score(t.Context(), fit.Model, p.HeldOut, em.ScoreOptions{FixTimes: true})) {
			score += s / 60
		}
		if !fit.StoppedEarly || math.Abs(score-best) > 1e-9 {
			t.Errorf("%s: stopped early %v, with a score of %v where the best was %v", method, fit.StoppedEarly, score, best)
		}
	}
}

func TestCancellationKeepsTheModelSoFar(t *testing.T) {
	for _, method := range methods {
		ctx, cancel := context.WithCancel(t.Context())
		p := smallProblem(30, em.BaumWelchOptions{})
		fit, err := Fit(ctx, p, Options{Method: method, Progress: func(s Step) {
			if s.Iteration >= 3 {
				cancel()
			}
		}})
		cancel()
		if !errors.Is(err, context.Canceled) || fit.Converged || fit.Iterations > 4 || !(fit.Model.Rates().Mu < p.Start.Rates().Mu) || !(fit.LogLikelihood < 0) {
			t.Errorf("%s: got %+v after %d steps, and %v", method, fit.Model.Rates(), fit.Iterations, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	type problem = Problem[float64, number]
	items, l := numbers(3, index), meanLearner{}
	broken := func(yield func(number, error) bool) { yield(number{}, errors.New("cut short")) }
	for _, c := range []struct {
		p    problem
		opt  Options
		want string
	}{
		{problem{Items: items}, Options{}, "no learner"},
		{problem{Learner: l}, Options{}, "no data"},
		{problem{Learner: l, Stream: stream[number](nil)}, Options{}, "no data"},
		{problem{Learner: l, Stream: broken}, Options{}, "cut short"},
		{problem{Learner: l, Items: items, Stream: stream(items)}, Options{}, "not both"},
		{problem{Learner: l, Stream: stream(items)}, Options{Method: EM}, "not a stream"},
		{problem{Learner: l, Items: items}, Options{Method: Adam}, "needs a gradient"},
		{problem{Learner: l, Items: items, Penalty: math.Abs}, Options{}, "no Penalty"},
		{problem{Learner: l, Items: items}, Options{Method: "sgd"}, `"sgd"`},
		{problem{Learner: l, Items: items}, Options{Tol: math.NaN()}, "negative"},
		{problem{Learner: l, Items: items}, Options{BurnIn: 1}, "BurnIn"},
		{problem{Learner: l, Items: items}, Options{Schedule: Constant(2)}, "schedule"},
		{problem{Learner: l, Items: items}, Options{Schedule: RobbinsMonro(0, 0.7)}, "schedule"},
		{problem{Learner: l, Items: items}, Options{Resume: []byte("x")}, "em.Storer"},
		{problem{Learner: l, Items: items, Start: math.NaN()}, Options{}, "NaN"},
	} {
		if _, err := Fit(t.Context(), c.p, c.opt); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

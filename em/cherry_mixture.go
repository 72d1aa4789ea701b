package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/tkf"
)

const maxCherryClasses = 128

// CherryMixtureOptions tunes [FitCherryMixture] and [FitSiteClasses]. With the
// zero value each class has a general reversible matrix of its own.
type CherryMixtureOptions struct {
	// Options applies to the best start. An item is a cherry or a column, and
	// here a Tol of 0 means 1e-4. Progress sees only the best model so far.
	Options

	// Constraint says what is free in the matrices, and what the classes share.
	Constraint Constraint
	// IndelPrior is the prior on each component's rates. nil means [WeakIndelPrior].
	IndelPrior *IndelPrior
	// SubstPrior is the prior on each matrix. nil means that each also explains
	// as many residues as it has states, evolving under the start for unit time.
	SubstPrior *SubstPrior

	// Starts is the number of random starts. Each has 20 E-steps, and the best
	// goes on. 0 means 4.
	Starts int
	Seed   uint64
	// Threads is the number of goroutines. 0 means one for each core. The
	// result does not depend on it.
	Threads int
}

// FitCherryMixture fits a mixture of TKF models in which each cherry belongs to
// one component: EM around Maraschino, Algorithm 1 of Holmes and Large. It
// starts from variations on one model, such as that of [Maraschino].
//
// The components, of which there can be 128, come heaviest first unless the
// constraint has FreqBlocks, and are in the time unit of the cherries. If ctx
// ends, the best mixture so far comes with ctx's error.
func FitCherryMixture(ctx context.Context, start *tkf.Model, components int, families []Cherries, opt CherryMixtureOptions) (Result[*tkf.Mixture], error) {
	if start == nil {
		return Result[*tkf.Mixture]{}, errors.New("em: a mixture needs a model to start from")
	}
	fit, err := fitClasses(ctx, start.Subst(), []tkf.Rates{start.Rates()}, components, families, opt)
	return convertResult(fit, err, mixtureParams.join)
}

// FitSiteClasses fits a mixture of rate matrices in which each column belongs to
// one class in all the cherries of its family: EM around CherryML, Algorithm 2
// of Holmes and Large. A column keeps its own rate, so classes that should
// differ in rate need cherries that were found with one rate class.
//
// The algorithm takes the pairs of a column for independent. Among close
// relatives they are not, and its classes come out far too narrow. So if the
// cherries were found by [Ancestors], a column is scored on its drawn tree instead.
//
// It is otherwise like [FitCherryMixture].
func FitSiteClasses(ctx context.Context, start *ctmc.Model, classes int, families []Cherries, opt CherryMixtureOptions) (Result[*ctmc.Mixture], error) {
	if start == nil {
		return Result[*ctmc.Mixture]{}, errors.New("em: a mixture needs a model to start from")
	}
	fit, err := fitClasses(ctx, start, nil, classes, families, opt)
	return convertResult(fit, err, mixtureParams.siteMixture)
}

func convertResult[A, B any](fit Result[A], fitErr error, convert func(A) (B, error)) (Result[B], error) {
	if fit.Iterations == 0 {
		return Result[B]{}, fitErr
	}
	m, err := convert(fit.Model)
	if err != nil {
		return Result[B]{}, err
	}
	return Result[B]{m, fit.LogLikelihood, fit.Objective, fit.Iterations, fit.Converged}, fitErr
}

func (m mixtureParams) siteMixture() (*ctmc.Mixture, error) {
	classes := make([]ctmc.Class, len(m.weights))
	for k := range classes {
		classes[k] = ctmc.Class{Model: m.substs[k], Rate: 1, Weight: m.weights[k]}
	}
	return ctmc.NewMixture(classes...)
}

func (m mixtureParams) heaviestFirst() (sorted mixtureParams) {
	order := make([]int, len(m.weights))
	floats.ArgsortStable(slices.Clone(m.weights), order)
	for _, k := range slices.Backward(order) {
		sorted.weights, sorted.substs = append(sorted.weights, m.weights[k]), append(sorted.substs, m.substs[k])
		if m.rates != nil {
			sorted.rates = append(sorted.rates, m.rates[k])
		}
	}
	return sorted
}

func (opt CherryMixtureOptions) check(classes int) error {
	switch {
	case classes < 1 || classes > maxCherryClasses:
		return fmt.Errorf("em: a mixture of %d classes; it can have 1 to %d", classes, maxCherryClasses)
	case opt.Starts < 0:
		return fmt.Errorf("em: Starts %d must not be negative", opt.Starts)
	}
	return nil
}

// fitClasses classifies cherries if it is given indel rates, and else columns.
func fitClasses(ctx context.Context, matrix *ctmc.Model, rates []tkf.Rates, classes int, families []Cherries, opt CherryMixtureOptions) (best Result[mixtureParams], err error) {
	const trialSteps = 20
	if err := cmp.Or(opt.check(classes), opt.Constraint.check(matrix.Alphabet(), classes)); err != nil {
		return best, err
	}
	l := newClassLearner(matrix, opt)
	l.onTrees = rates == nil && haveBranches(families)
	items, err := l.items(families, rates == nil)
	if err != nil {
		return best, err
	}

	steps, record := 0, math.Inf(-1)
	run := func(start mixtureParams, maxIter int) (Result[mixtureParams], error) {
		fit, err := Fit(ctx, l, start, items, Options{
			MaxIter: maxIter, Tol: cmp.Or(opt.Tol, 1e-4), NoAcceleration: opt.NoAcceleration,
			Progress: func(s Step) {
				if s.Iteration += steps; s.Objective > record && opt.Progress != nil {
					record = s.Objective
					opt.Progress(s)
				}
			},
		})
		steps += fit.Iterations
		return fit, err
	}
	for i := 0; i < cmp.Or(opt.Starts, 4) && err == nil; i++ {
		var start mixtureParams
		if start, err = l.randomStart(ctx, rand.New(rand.NewPCG(opt.Seed, uint64(i))), matrix, rates, classes, items); err != nil {
			break
		}
		var fit Result[mixtureParams]
		if fit, err = run(start, min(trialSteps, cmp.Or(opt.MaxIter, trialSteps))); fit.Iterations > 0 && (i == 0 || fit.Objective > best.Objective) {
			best = fit
		}
	}
	if left := cmp.Or(opt.MaxIter, 500) - best.Iterations; err == nil && !best.Converged && left > 0 {
		var fit Result[mixtureParams]
		if fit, err = run(best.Model, left); fit.Iterations > 0 {
			best = fit
		}
	}
	if best.Iterations = steps; opt.Constraint.FreqBlocks == nil {
		best.Model = best.Model.heaviestFirst()
	}
	return best, err
}

// classLearner is the two steps of EM for a mixture over cherries or columns.
type classLearner struct {
	classifier
	constraint Constraint
	indelPrior IndelPrior
	substPrior SubstPrior
	// Every class also explains these histories. As a prior that suits any
	// constraint, whichever parameters the classes share.
	pseudo ctmc.Stats
}

func newClassLearner(center *ctmc.Model, opt CherryMixtureOptions) *classLearner {
	n := center.Size()
	l := &classLearner{
		classifier: classifier{cellLayout: cellLayout{alphabet: center.Alphabet(), times: cherryTimes()}, threads: opt.Threads},
		constraint: opt.Constraint, indelPrior: indelPriorOrWeak(opt.IndelPrior), pseudo: ctmc.NewStats(n),
	}
	if opt.SubstPrior != nil {
		l.substPrior = *opt.SubstPrior
		return l
	}
	for ij, rate := range center.Rates() {
		if i, residues := ij/n, float64(n)*center.Freq(ij/n); i == ij%n {
			l.pseudo.Start[i], l.pseudo.Dwell[i] = residues, residues
		} else {
			l.pseudo.Jumps[ij] = residues * rate
		}
	}
	return l
}

// randomStart varies what is free. A class's frequencies lean toward a random item.
func (l *classLearner) randomStart(ctx context.Context, rng *rand.Rand, matrix *ctmc.Model, rates []tkf.Rates, classes int, items []cherryItem) (mixtureParams, error) {
	m, c := mixtureParams{weights: slices.Repeat([]float64{1 / float64(classes)}, classes)}, l.constraint
	for range classes {
		exchange, freqs := matrix.Exchange(), matrix.Freqs()
		if c.Freqs != FixedFreqs {
			seen := l.composition(items[rng.IntN(len(items))])
			floats.AddScaled(freqs, 0.5/(1+floats.Sum(seen)), seen)
			floats.Scale(1/floats.Sum(freqs), freqs)
		}
		if c.Exchange != FixedExchange && c.Exchange != CodonRatioExchange && (!c.SharedExchange || c.ClassRates) {
			floats.Scale(math.Exp(rng.NormFloat64()/3), exchange)
		}
		varied, err := matrix.With(exchange, freqs)
		if err != nil {
			return m, err
		}
		m.substs = append(m.substs, varied)
		for _, r := range rates {
			x := appendRates(nil, r)
			floats.Add(x, []float64{rng.NormFloat64(), rng.NormFloat64() / 3, rng.NormFloat64() / 2})
			r, _ = cutRates(x, r)
			m.rates = append(m.rates, r)
		}
	}
	// One step brings the start within the constraint, where EM only climbs.
	totals, _, err := l.Expect(ctx, m, items)
	if err != nil {
		return m, err
	}
	return l.Maximize(ctx, m, totals)
}

func (l *classLearner) Expect(ctx context.Context, m mixtureParams, items []cherryItem) (weightedCounts, float64, error) {
	return l.classify(ctx, m, items)
}

// Maximize runs Maraschino on each class's share of the counts. The matrices get
// a fixed number of its steps, since the shares are about to change.
func (l *classLearner) Maximize(ctx context.Context, m mixtureParams, totals weightedCounts) (mixtureParams, error) {
	const matrixSteps = 4
	classes := len(m.weights)
	next := mixtureParams{weights: make([]float64, classes), substs: m.substs, rates: slices.Clone(m.rates)}
	counts, stats := make([]matrixCounts, classes), make([]ctmc.Stats, classes)
	err := parallel.For(ctx, l.threads, classes, func(_, k int) error {
		tensor := l.tensor(totals, k)
		next.weights[k], counts[k] = 1+float64(totals.items[k])/shareUnit, tensor.matrixCounts(false)
		if m.rates == nil {
			return nil
		}
		fit, err := FitIndel(ctx, m.rates[k], tensor.timeBins(), l.indelPrior, Options{Tol: 1e-8})
		next.rates[k] = fit.Model
		return err
	})
	floats.Scale(1/floats.Sum(next.weights), next.weights)
	for step := 0; step < matrixSteps && err == nil; step++ {
		err = parallel.For(ctx, l.threads, classes, func(_, k int) (err error) {
			if stats[k], _, err = counts[k].expect(next.substs[k]); err == nil {
				stats[k].Add(l.pseudo)
			}
			return err
		})
		if err == nil {
			next.substs, err = MaximizeClasses(next.substs, stats, l.constraint, l.substPrior)
		}
	}
	return next, err
}

func (l *classLearner) LogPrior(m mixtureParams) float64 {
	sum := l.substPrior.logDensityOfClasses(m.substs, l.constraint)
	for k, w := range m.weights {
		sum += math.Log(w) + substObjective(m.substs[k], l.pseudo, SubstPrior{})
	}
	for _, r := range m.rates {
		sum += l.indelPrior.LogDensity(r)
	}
	return sum
}

func (*classLearner) Pack(m mixtureParams, _ []cherryItem) (x []float64) {
	for k, w := range m.weights {
		x = appendMatrix(append(x, math.Log(w)), m.substs[k])
	}
	for _, r := range m.rates {
		x = appendRates(x, r)
	}
	return x
}

func (*classLearner) Unpack(x []float64, like mixtureParams, _ []cherryItem) (_ mixtureParams, err error) {
	m := mixtureParams{slices.Clone(like.weights), slices.Clone(like.rates), slices.Clone(like.substs)}
	for k := range m.weights {
		m.weights[k] = math.Exp(x[0])
		if m.substs[k], x, err = cutMatrix(x[1:], like.substs[k]); err != nil {
			return m, err
		}
	}
	floats.Scale(1/floats.Sum(m.weights), m.weights)
	for k := range m.rates {
		m.rates[k], x = cutRates(x, like.rates[k])
	}
	return m, nil
}

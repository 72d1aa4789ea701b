package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// MaraschinoOptions tunes [Maraschino]. The zero value fits TKF92 and a general
// reversible matrix to the joint likelihood, by EM.
type MaraschinoOptions struct {
	// Options applies to the matrix and to the indel rates, which are fitted
	// apart. Here a MaxIter of 0 means 5000, and a Tol of 0 means 1e-4 nats in all.
	Options

	// Constraint says what is free in the matrix.
	Constraint Constraint
	// TKF91 holds r at 0.
	TKF91 bool
	// Conditional maximizes the probability of one row of each cherry given
	// the other, as CherryML does, and not that of both.
	Conditional bool
	// QuasiNewton takes BFGS steps on the exact gradient in place of EM steps.
	QuasiNewton bool

	// IndelPrior is the prior on the rates. nil means [WeakIndelPrior].
	IndelPrior *IndelPrior
	// SubstPrior is the prior on the matrix. nil means about one pseudocount for
	// each state, centered on the start.
	SubstPrior *SubstPrior
}

func indelPriorOrWeak(p *IndelPrior) IndelPrior {
	if p != nil {
		return *p
	}
	return WeakIndelPrior()
}

// Maraschino returns the TKF model that best explains the counts of cherries
// (Holmes and Large), searching from the given matrix. It maximizes
//
//	Σ_bins ( Σ n_UV·ln A_UV(t) + Σ N_ab·ln π_a·P_ab(t) + Σ (I_a + D_a)·ln π_a )
//
// plus the log priors, where A is the pair HMM and t the time of the bin. The
// cost does not depend on how much was counted. If the counts have Roots, only
// those residues bring a factor π.
//
// The result is in the time unit of the counts, so its matrix need not have a
// mean rate of 1. Iterations are those of the matrix. If ctx ends, Maraschino
// returns the best model so far with ctx's error.
func Maraschino(ctx context.Context, start *ctmc.Model, counts CherryTensor, opt MaraschinoOptions) (Result[*tkf.Model], error) {
	var none Result[*tkf.Model]
	if err := counts.Validate(); err != nil {
		return none, err
	}
	switch {
	case start == nil || !start.Alphabet().Equal(counts.Alphabet):
		return none, fmt.Errorf("em: the counts need a starting matrix for the %s alphabet", counts.Alphabet)
	case floats.Sum(counts.Matches) == 0:
		return none, errors.New("em: the cherries hold no matched residues")
	case opt.MaxIter < 0 || !(opt.Tol >= 0):
		return none, fmt.Errorf("em: MaxIter %d and Tol %g must not be negative", opt.MaxIter, opt.Tol)
	}
	opt.MaxIter, opt.Tol = cmp.Or(opt.MaxIter, 5000), cmp.Or(opt.Tol, 1e-4)

	indel, err := fitCherryIndels(ctx, counts, opt)
	if err != nil {
		return none, err
	}
	if report := opt.Progress; report != nil {
		opt.Progress = func(s Step) {
			report(Step{s.Iteration, s.LogLikelihood + indel.LogLikelihood, s.Objective + indel.Objective})
		}
	}
	matrix, err := fitCherryMatrix(ctx, start, counts, opt)
	if matrix.Iterations == 0 {
		return none, err
	}
	model, modelErr := tkf.New(matrix.Model, indel.Model)
	if modelErr != nil {
		return none, modelErr
	}
	return Result[*tkf.Model]{
		Model: model, LogLikelihood: matrix.LogLikelihood + indel.LogLikelihood, Objective: matrix.Objective + indel.Objective,
		Iterations: matrix.Iterations, Converged: matrix.Converged && indel.Converged,
	}, err
}

// timeBins returns the transitions of the bins that have any.
func (t CherryTensor) timeBins() TimeBins {
	bins := TimeBins{}
	for bin, time := range t.Times {
		if t.Transitions[bin] != (tkf.Transitions{}) {
			bins[time] = &t.Transitions[bin]
		}
	}
	return bins
}

// ancestors returns the number of first rows that the transitions describe, and
// of their residues.
func (b TimeBins) ancestors() (rows, residues float64) {
	var total tkf.Transitions
	for _, t := range slices.Sorted(maps.Keys(b)) {
		total.AddScaled(1, b[t])
	}
	for _, n := range total {
		rows += n[tkf.End]
		residues += n[tkf.Match] + n[tkf.Delete]
	}
	return rows, residues
}

func fitCherryIndels(ctx context.Context, counts CherryTensor, opt MaraschinoOptions) (Result[tkf.Rates], error) {
	bins, prior, r := counts.timeBins(), indelPriorOrWeak(opt.IndelPrior), 0.5
	if opt.TKF91 {
		r = 0
	}
	rows, residues := bins.ancestors()
	start := tkf.RatesForLength(0.05, r, (residues+1)/(rows+1))
	// The conditional likelihood has no M-step in closed form.
	if opt.QuasiNewton || opt.Conditional {
		return smoothIndels(start, bins, prior, opt.Conditional).maximize(ctx, Options{MaxIter: opt.MaxIter, Tol: opt.Tol})
	}
	return FitIndel(ctx, start, bins, prior, Options{MaxIter: opt.MaxIter, Tol: opt.Tol * 1e-4, NoAcceleration: opt.NoAcceleration})
}

func fitCherryMatrix(ctx context.Context, start *ctmc.Model, counts CherryTensor, opt MaraschinoOptions) (Result[*ctmc.Model], error) {
	l := matrixLearner{constraint: opt.Constraint, prior: PriorAround(start, float64(start.Size()), 1)}
	if opt.SubstPrior != nil {
		l.prior = *opt.SubstPrior
	}
	data := []matrixCounts{counts.matrixCounts(opt.Conditional)}
	// One step brings the start within the constraint, where EM only climbs.
	stats, _, err := l.Expect(ctx, start, data)
	if err == nil {
		start, err = l.Maximize(ctx, start, stats)
	}
	switch {
	case err != nil:
		return Result[*ctmc.Model]{}, err
	case opt.QuasiNewton:
		return l.smooth(start, stats, data[0]).maximize(ctx, opt.Options)
	}
	return Fit(ctx, l, start, data, opt.Options)
}

// matrixCounts is the part of a tensor that concerns the substitution model.
type matrixCounts struct {
	times   []float64
	matches [][]float64 // of the bins that have any
	drawn   []float64   // residues that come from the equilibrium, by state
}

func (t CherryTensor) matrixCounts(conditional bool) matrixCounts {
	n, onTrees := t.Alphabet.Size(), floats.Sum(t.Roots) > 0
	c := matrixCounts{drawn: make([]float64, n)}
	for bin, time := range t.Times {
		square := t.Matches[bin*n*n:][:n*n]
		if floats.Sum(square) > 0 {
			c.times, c.matches = append(c.times, time), append(c.matches, square)
		}
		if onTrees {
			continue
		}
		if floats.Add(c.drawn, t.Inserts[bin*n:][:n]); !conditional {
			for a := range n {
				c.drawn[a] += t.Deletes[bin*n+a] + floats.Sum(square[a*n:][:n])
			}
		}
	}
	if !conditional {
		floats.Add(c.drawn, t.Roots)
	}
	return c
}

// expect returns the expected histories of the matches, and their likelihood.
func (c matrixCounts) expect(m *ctmc.Model) (s ctmc.Stats, logLikelihood float64, err error) {
	bridge, ratios := ctmc.NewBridge(m), make([]float64, m.Size()*m.Size())
	for bin, square := range c.matches {
		m.Transition(ratios, c.times[bin])
		for ab, count := range square {
			p := ratios[ab]
			if ratios[ab] = 0; count > 0 {
				ratios[ab] = count / p
				logLikelihood += count * math.Log(p)
			}
		}
		bridge.AddRatios(ratios, floats.Sum(square), c.times[bin])
	}
	for a, count := range c.drawn {
		logLikelihood += countTimesLog(count, m.Freq(a))
	}
	if math.IsInf(logLikelihood, -1) {
		return s, 0, fmt.Errorf("em: some residues or changes of the cherries are %w", ctmc.ErrImpossible)
	}
	s = ctmc.NewStats(m.Size())
	bridge.AddTo(&s)
	copy(s.Start, c.drawn)
	return s, logLikelihood, nil
}

// matrixLearner is the two steps of EM on the match counts.
type matrixLearner struct {
	constraint Constraint
	prior      SubstPrior
}

func (matrixLearner) Expect(_ context.Context, m *ctmc.Model, data []matrixCounts) (ctmc.Stats, float64, error) {
	return data[0].expect(m)
}

func (l matrixLearner) Maximize(_ context.Context, m *ctmc.Model, s ctmc.Stats) (*ctmc.Model, error) {
	return MaximizeSubst(m, s, l.constraint, l.prior)
}

func (l matrixLearner) LogPrior(m *ctmc.Model) float64 { return l.prior.logDensity(m) }

func (matrixLearner) Pack(m *ctmc.Model, _ []matrixCounts) []float64 { return appendMatrix(nil, m) }

func (matrixLearner) Unpack(x []float64, like *ctmc.Model, _ []matrixCounts) (*ctmc.Model, error) {
	m, _, err := cutMatrix(x, like)
	return m, err
}

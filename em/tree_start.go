package em

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
)

// On a large tree each site's rate class is all but certain, so EM keeps the
// classes that it starts with, and a poor start is a false maximum. The start is
// therefore built in stages: lengths under one rate, then the best of a grid of
// gamma shapes.

// startWithoutRates returns the first parameters, after a few cheap steps of EM
// on the model without its rate classes.
func (s *treeSearch) startWithoutRates(ctx context.Context) ([]float64, error) {
	const steps = 6
	x, spec := slices.Clone(s.start), s.spec
	if s.opt.FixLengths || spec.gamma+spec.freeRates == 0 || s.opt.MaxIter <= steps {
		return x, nil
	}
	spec.gamma, spec.freeRates, spec.invariant = 0, 0, false
	f, err := newFamily(spec, s.data, s.tree, false)
	if err != nil {
		return nil, err
	}
	plain := treeSearch{family: f, pruner: s.pruner, opt: TreeOptions{MaxIter: steps}}
	if err := plain.runEM(ctx, f.tidy(f.start)); err != nil && !errors.Is(err, errOutOfSteps) {
		return nil, err
	}
	s.steps = plain.steps
	copy(x, plain.best.x[:f.lengths.from]) // the matrices come first in both
	copy(s.lengths.of(x), f.lengths.of(plain.best.x))
	return x, nil
}

// A rateGuess is a gamma shape and a share of invariant sites.
type rateGuess struct{ alpha, invariant float64 }

// guessRates returns the rates to search from: several if the model often has
// several maxima.
func (s *treeSearch) guessRates(ctx context.Context, x []float64) ([]rateGuess, error) {
	fitted := func(part span) bool { return part.len() > 0 && s.free(part.from) }
	constant := float64(s.data.ConstantSites()) / float64(s.data.Sites())
	best := rateGuess{1, constant / 2}
	if !fitted(s.variance) && !fitted(s.rates) {
		return []rateGuess{best}, nil
	}
	// Walk along the grid in each direction for as long as the likelihood rises.
	const spacing = 1.6
	top := math.Inf(-1)
	for _, factor := range []float64{1, 1 / spacing, spacing} {
		for guess := (rateGuess{factor, best.invariant}); guess.alpha > 0.05 && guess.alpha < 50; guess.alpha *= factor {
			trial, err := s.withRates(x, guess)
			if err != nil {
				return nil, err
			}
			value, err := s.peek(ctx, trial)
			if err != nil {
				return nil, err
			}
			if value <= top {
				break
			}
			if best, top = guess, value; factor == 1 {
				break
			}
		}
		if best.alpha != 1 {
			break
		}
	}
	if fitted(s.rates) || fitted(s.invariant) {
		return []rateGuess{best, {best.alpha / 2.5, 0.1 * constant}, {best.alpha * 2.5, 0.9 * constant}}, nil
	}
	return []rateGuess{best}, nil
}

// shiftClasses looks for a better maximum than the best at other scales of the
// tree, where sites move to the next gamma class. It returns nil if it sees none.
func (s *treeSearch) shiftClasses(ctx context.Context) (better []float64, err error) {
	const largeTree = 200 // nodes; below it the classes overlap
	if s.spec.gamma == 0 || s.opt.FixLengths || len(s.tree.Nodes) < largeTree {
		return nil, nil
	}
	top := s.best.stats.LogLikelihood + s.opt.Tol
	for _, scale := range []float64{0.5, 0.7, 1.4, 2} {
		x := slices.Clone(s.best.x)
		floats.Scale(scale, s.lengths.of(x))
		value, err := s.peek(ctx, s.clip(x))
		if err != nil {
			return nil, err
		}
		if value > top {
			better, top = x, value
		}
	}
	return better, nil
}

// peek returns the log-likelihood at x, for a third of the cost of an E-step.
func (s *treeSearch) peek(ctx context.Context, x []float64) (float64, error) {
	p, err := s.point(x)
	if err != nil {
		return 0, err
	}
	return s.pruner.LogLikelihood(ctx, p.mixture, s.lengths.of(x))
}

// withRates returns x with its free rate parameters replaced by a guess.
func (f *family) withRates(x []float64, guess rateGuess) ([]float64, error) {
	x = slices.Clone(x)
	copy(f.variance.of(x), []float64{1 / guess.alpha})
	copy(f.invariant.of(x), []float64{guess.invariant})
	if n := f.rates.len(); n > 0 {
		// Slower classes than these would have no events to learn a rate from.
		rates, err := ctmc.GammaRates(max(guess.alpha, 0.2), n)
		if err != nil {
			return nil, err
		}
		copy(f.rates.of(x), rates)
		copy(f.rateWeights.of(x), equalShares(n))
	}
	return f.tidy(x), nil
}

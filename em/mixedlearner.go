package em

import (
	"errors"

	"github.com/ramus-phylo/ramus/tkf"
)

// Mixed is a learner of a mixture or of MixDom, for [Fit] or package svi, with
// what goes before and after the fit. It serves one fit at a time.
type Mixed[M any] struct {
	Learner PairLearner[M]
	// Start is the given model, brought within the constraint.
	Start M
	// Normalize restates a fitted model and the pairs' times in expected
	// substitutions per site, unless something else sets the unit. The
	// likelihood stays the same.
	Normalize func(m M, pairs []tkf.Pair) (M, error)
}

// NewMixtureLearner returns the parts of [FitMixture]. It ignores opt.Options.
func NewMixtureLearner(start *tkf.Mixture, opt MixtureOptions) (Mixed[*tkf.Mixture], error) {
	l := newMixtureLearner(start, opt)
	start, err := l.conform(start)
	return Mixed[*tkf.Mixture]{l, start, l.normalize}, errors.Join(err, opt.check())
}

// NewMixDomLearner returns the parts of [FitMixDom]. It ignores opt.Options.
func NewMixDomLearner(start *tkf.MixDom, opt MixtureOptions) (Mixed[*tkf.MixDom], error) {
	l := newMixDomLearner(start, opt)
	start, err := l.conform(start)
	return Mixed[*tkf.MixDom]{l, start, l.normalize}, errors.Join(err, opt.check())
}

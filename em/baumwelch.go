package em

import (
	"context"
	"errors"
	"math"
	"reflect"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/tkf"
)

// BaumWelchOptions tunes [BaumWelch]. The zero value fits TKF92 and each pair's
// time, with the substitution model held.
type BaumWelchOptions struct {
	Options

	// TKF91 holds r at 0.
	TKF91 bool
	// Start is where the rates begin. The zero value leaves them to [StartTKF]. A Start with r = 0 gives TKF91.
	Start tkf.Rates
	// IndelPrior is the prior on the rates. nil means [WeakIndelPrior].
	IndelPrior *IndelPrior

	// FitSubst says how to fit the substitution model. nil holds it.
	FitSubst *Constraint
	// SubstPrior is the prior on a fitted substitution model. nil means about
	// one pseudocount for each state, centered on the starting model.
	SubstPrior *SubstPrior

	// FixTimes takes each pair's Time as known. Otherwise times are fitted, and
	// a fitted substitution model keeps a mean rate of 1 to give them a unit.
	FixTimes bool
	// SingleMStep gives textbook Baum-Welch, with one M-step after each pass
	// over the pairs. By default the M-step is repeated on the same counts
	// until the rates settle, which saves most of the passes under TKF92.
	// With package svi it gives the published SVI-BW, which averages births
	// and deaths where the default averages the counts of transitions.
	SingleMStep bool

	// Threads is the number of goroutines. 0 means one for each core. The
	// result does not depend on it.
	Threads int
}

// BaumWelch learns a TKF model from unaligned pairs of related sequences,
// maximizing their joint probability summed over all alignments.
//
// Unless opt.FixTimes is set it also estimates the Time of each pair, in place,
// starting from the one given or from 1 if that is 0. If ctx ends, it returns
// the best model so far with ctx's error.
func BaumWelch(ctx context.Context, subst *ctmc.Model, pairs []tkf.Pair, opt BaumWelchOptions) (Result[*tkf.Model], error) {
	if subst != nil && opt.FitSubst != nil && !opt.FixTimes {
		subst = subst.Normalized()
	}
	start, err := StartTKF(ctx, subst, pairs, opt)
	if err != nil {
		return Result[*tkf.Model]{}, err
	}
	return Fit(ctx, newPairLearner(subst, opt), start, pairs, opt.Options)
}

// StartTKF returns the model from which [BaumWelch] begins. Unless opt.Start
// gives the rates, they suit the lengths of the sequences, and r is the best of
// a few values on a sample of the pairs. Long overhangs put the highest peak
// near r = 1, which EM would not reach from 0.5. If that sample is all of the
// pairs, each Time of 0 becomes the better of 1 and 0.1.
func StartTKF(ctx context.Context, subst *ctmc.Model, pairs []tkf.Pair, opt BaumWelchOptions) (*tkf.Model, error) {
	if len(pairs) == 0 {
		return nil, errors.New("em: no pairs")
	}
	if err := validatePairs(pairs); err != nil {
		return nil, err
	}
	if opt.Start != (tkf.Rates{}) {
		if opt.TKF91 {
			opt.Start.R = 0
		}
		return tkf.New(subst, opt.Start)
	}
	residues := 1 // keeps λ positive if all the sequences are empty
	totalTime := 0.0
	for _, p := range pairs {
		residues += len(p.X) + len(p.Y)
		totalTime += p.Time
	}
	// Known times may be in any unit, and EM cannot leave a start at which
	// every link has died.
	mu := 0.05
	if opt.FixTimes && totalTime > float64(len(pairs)) {
		mu *= float64(len(pairs)) / totalTime
	}
	withR := func(r float64) (*tkf.Model, error) {
		return tkf.New(subst, tkf.RatesForLength(mu, r, float64(residues)/float64(2*len(pairs))))
	}
	if opt.TKF91 {
		return withR(0)
	}

	// Each pair of the sample comes twice, once for each time.
	size := min(len(pairs), 32)
	sample := make([]tkf.Pair, 2*size)
	for k := range sample {
		if sample[k] = pairs[k/2*len(pairs)/size]; sample[k].Time == 0 && !opt.FixTimes {
			sample[k].Time = [2]float64{1, 0.1}[k%2]
		}
	}
	var best *tkf.Model
	var bestTimes []float64
	bestScore := math.Inf(-1)
	for _, r := range []float64{0.5, 0.9, 0.99} {
		m, err := withR(r)
		if err != nil {
			return nil, err
		}
		scores, err := Score(ctx, m, sample, ScoreOptions{FixTimes: true, Threads: opt.Threads})
		if err != nil {
			return nil, err
		}
		total, times := 0.0, make([]float64, size)
		for k := range times {
			better := 2*k + floats.MaxIdx(scores[2*k:2*k+2])
			total, times[k] = total+scores[better], sample[better].Time
		}
		if best == nil || total > bestScore {
			best, bestScore, bestTimes = m, total, times
		}
	}
	if size == len(pairs) {
		for k, t := range bestTimes {
			pairs[k].Time = t
		}
	}
	return best, nil
}

// ScoreOptions tunes [Score]. The zero value fits each pair's time.
type ScoreOptions struct {
	// FixTimes takes each pair's Time as known.
	FixTimes bool
	// Threads is the number of goroutines. 0 means one for each core.
	Threads int
}

// Score returns the joint log-likelihood of each pair under m, summed over its
// alignments. Unless opt.FixTimes is set it first moves the pair's Time, in
// place, to the maximum that [tkf.Aligner.FitTime] finds. The sum of the scores
// compares models on held-out data.
func Score(ctx context.Context, m tkf.Process, pairs []tkf.Pair, opt ScoreOptions) ([]float64, error) {
	if v := reflect.ValueOf(m); m == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("em: no model")
	}
	if err := validatePairs(pairs); err != nil {
		return nil, err
	}
	aligners := make([]tkf.Scorer, parallel.Workers(opt.Threads, len(pairs)))
	for w := range aligners {
		aligners[w] = m.NewScorer()
	}
	scores := make([]float64, len(pairs))
	err := parallel.For(ctx, opt.Threads, len(pairs), func(w, i int) (err error) {
		var t float64
		if opt.FixTimes {
			scores[i], err = aligners[w].LogJoint(pairs[i])
		} else if t, scores[i], err = aligners[w].FitTime(pairs[i]); err == nil {
			pairs[i].Time = t
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return scores, nil
}

// validatePairs refuses an oversized pair before any work is spent.
func validatePairs(pairs []tkf.Pair) error {
	for i := range pairs {
		if err := pairs[i].Validate(); err != nil {
			return err
		}
	}
	return nil
}

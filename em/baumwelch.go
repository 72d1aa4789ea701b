package em

import (
	"context"
	"errors"
	"math"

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
	// Start is where the rates begin. The zero value derives them from the
	// lengths of the sequences. A Start with r = 0 gives TKF91.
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
	if len(pairs) == 0 {
		return Result[*tkf.Model]{}, errors.New("em: no pairs")
	}
	if err := validatePairs(pairs); err != nil {
		return Result[*tkf.Model]{}, err
	}
	if subst != nil && opt.FitSubst != nil && !opt.FixTimes {
		subst = subst.Normalized()
	}
	start, err := tkf.New(subst, opt.startRates(pairs))
	if err != nil {
		return Result[*tkf.Model]{}, err
	}
	if !opt.FixTimes {
		for i := range pairs {
			if t := &pairs[i].Time; *t == 0 {
				*t = 1
			} else if *t > 0 {
				*t = boundTime(*t)
			}
		}
	}
	return Fit(ctx, newPairLearner(subst, opt), start, pairs, opt.Options)
}

func boundTime(t float64) float64 { return max(tkf.MinTime, min(t, tkf.MaxTime)) }

func (opt BaumWelchOptions) startRates(pairs []tkf.Pair) tkf.Rates {
	rates := opt.Start
	if opt.TKF91 {
		rates.R = 0
	}
	if opt.Start != (tkf.Rates{}) {
		return rates
	}
	if !opt.TKF91 {
		rates.R = 0.5
	}
	residues := 1 // keeps λ positive if all the sequences are empty
	for _, p := range pairs {
		residues += len(p.X) + len(p.Y)
	}
	// Known times may be in any unit, such as years. A start at which every
	// link has died would be a local maximum.
	unit := 1.0
	if opt.FixTimes {
		mean := 0.0
		for _, p := range pairs {
			mean += p.Time / float64(len(pairs))
		}
		if mean > 1 && !math.IsInf(mean, 0) {
			unit = mean
		}
	}
	return tkf.RatesForLength(0.05/unit, rates.R, float64(residues)/float64(2*len(pairs)))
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
func Score(ctx context.Context, m *tkf.Model, pairs []tkf.Pair, opt ScoreOptions) ([]float64, error) {
	if err := validatePairs(pairs); err != nil {
		return nil, err
	}
	aligners := make([]*tkf.Aligner, parallel.Workers(opt.Threads, len(pairs)))
	for w := range aligners {
		aligners[w] = tkf.NewAligner(m)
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

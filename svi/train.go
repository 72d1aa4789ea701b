package svi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// Kind is a family of indel models.
type Kind string

// The kinds that [Train] fits.
const (
	TKF91   Kind = "tkf91"
	TKF92   Kind = "tkf92"
	Mixture Kind = "mixture" // of TKF92, with one component for each pair
	MixDom  Kind = "mixdom"
)

// TrainOptions tunes [Train]. The zero value fits TKF92 by full EM.
type TrainOptions struct {
	// Options has its own defaults here. Method is EM, but Adam for MixDom, whose
	// many hidden boundaries make EM creep. The parameters of a Mixture or MixDom
	// drift on long after the fit has stopped improving, so their Tol is 0.01
	// under EM and BFGS, and otherwise 0.1 with a MinGain of 0.05.
	Options

	// Kind is the model to fit. "" means that of Init, or else TKF92.
	Kind Kind
	// Components is the size of a Mixture and Size that of MixDom. Zeros take
	// the sizes of Init, or else the defaults of [em.StartMixture] and
	// [em.StartMixDom].
	Components int
	Size       em.MixDomSize

	// Init is a model to start from, such as a fit to the cherries of
	// alignments; see [em.ReadStart]. It may be of a simpler kind. Without one,
	// a Mixture or MixDom starts from a quick fit of TKF92.
	Init tkf.Process

	// Subst names the substitution model, as for [em.StartSubst]. "" means that
	// of Init, or else LG for proteins, HKY85 for DNA and GY94 for codons. A
	// published or stored matrix is held, unless FitSubst frees all of it. Each
	// component of a Mixture and each class of MixDom fits its own frequencies.
	Subst    string
	FitSubst bool

	// FixTimes takes each pair's Time as known.
	FixTimes bool
	// SingleMStep takes one closed-form M-step on each set of counts. For TKF91
	// and TKF92, with SVI and NoAveraging, that is SVI-BW as published.
	SingleMStep bool

	// HeldOut pairs stop the fit early; see [Problem].
	HeldOut []tkf.Pair
	// StandardErrors asks for those of the parameters. They take the
	// substitution model of TKF91 or TKF92 as known, and are not offered for the
	// other kinds, which have many flat directions.
	StandardErrors bool

	// Threads is the number of goroutines. 0 means one for each core. The
	// result does not depend on it.
	Threads int
}

// TrainResult is the outcome of [Train]. Its Model is a *[tkf.Model] for TKF91
// and TKF92, and otherwise a *[tkf.Mixture] or a *[tkf.MixDom].
type TrainResult struct {
	Result[tkf.Process]
	// Parameters has the model's rates and weights. Their errors are NaN unless
	// they were asked for.
	Parameters []Uncertainty
}

// Train learns an indel model from unaligned pairs, maximizing their joint
// probability summed over all alignments. It chooses the start and the learner,
// and calls [Fit].
//
// Unless opt.FixTimes is set it also estimates the Time of each pair that it
// visits, in place. If ctx ends, it returns the model so far with ctx's error.
func Train(ctx context.Context, data em.Picked, opt TrainOptions) (TrainResult, error) {
	if opt.Kind = cmp.Or(opt.Kind, kindOf(opt.Init)); opt.Kind == MixDom {
		opt.Method = cmp.Or(opt.Method, Adam)
	}
	opt.Method = cmp.Or(opt.Method, EM)
	if err := opt.validate(data); err != nil {
		return TrainResult{}, err
	}
	if opt.Kind == TKF91 || opt.Kind == TKF92 {
		return opt.trainTKF(ctx, data)
	}

	from, err := opt.warmStart(ctx, data)
	if err != nil {
		return TrainResult{}, err
	}
	mixed := em.MixtureOptions{FixTimes: opt.FixTimes, SingleMStep: opt.SingleMStep, Threads: opt.Threads}
	if opt.FitSubst {
		mixed.Constraint = &em.Constraint{SharedExchange: true, ClassRates: opt.Kind == MixDom || opt.FixTimes}
	}
	if opt.Tol == 0 && opt.Method.minibatches() {
		opt.Tol, opt.MinGain = 0.1, cmp.Or(opt.MinGain, 0.05)
	}
	opt.Tol = cmp.Or(opt.Tol, 0.01)
	if opt.Kind == Mixture {
		start, err := em.StartMixture(from, opt.Components)
		if err != nil {
			return TrainResult{}, err
		}
		l, err := em.NewMixtureLearner(start, mixed)
		if err != nil {
			return TrainResult{}, err
		}
		return train(ctx, l, data.Pairs, opt)
	}
	start, err := em.StartMixDom(from, opt.Size)
	if err != nil {
		return TrainResult{}, err
	}
	l, err := em.NewMixDomLearner(start, mixed)
	if err != nil {
		return TrainResult{}, err
	}
	return train(ctx, l, data.Pairs, opt)
}

func kindOf(m tkf.Process) Kind {
	switch m := m.(type) {
	case *tkf.Mixture:
		return Mixture
	case *tkf.MixDom:
		return MixDom
	case *tkf.Model:
		if m.Rates().R == 0 {
			return TKF91
		}
	}
	return TKF92
}

func (opt TrainOptions) validate(data em.Picked) error {
	simple := func(k Kind) bool { return k == TKF91 || k == TKF92 }
	switch {
	case len(data.Pairs) == 0 || data.Alphabet == nil:
		return errors.New("svi: no pairs, or no alphabet")
	case !simple(opt.Kind) && opt.Kind != Mixture && opt.Kind != MixDom:
		return fmt.Errorf("svi: unknown model %q; there are tkf91, tkf92, mixture and mixdom", opt.Kind)
	case opt.Components != 0 && opt.Kind != Mixture:
		return fmt.Errorf("svi: a number of components is for the model mixture, not %s", opt.Kind)
	case opt.Size != (em.MixDomSize{}) && opt.Kind != MixDom:
		return fmt.Errorf("svi: numbers of domains, fragments and classes are for the model mixdom, not %s", opt.Kind)
	case opt.StandardErrors && !simple(opt.Kind):
		return fmt.Errorf("svi: standard errors are for tkf91 and tkf92, not %s", opt.Kind)
	case opt.StandardErrors && len(data.Pairs) < 2:
		return errors.New("svi: standard errors need at least two pairs")
	case opt.Init != nil && !opt.Init.Alphabet().Equal(data.Alphabet):
		return fmt.Errorf("svi: the starting model is for %s, and the sequences are %s", opt.Init.Alphabet().Name(), data.Alphabet.Name())
	case !simple(kindOf(opt.Init)) && simple(opt.Kind):
		return fmt.Errorf("svi: %s cannot start from the richer model %s", opt.Kind, kindOf(opt.Init))
	case !simple(kindOf(opt.Init)) && opt.Subst != "":
		return fmt.Errorf("svi: a starting %s brings its own substitution models, so %s cannot be used", kindOf(opt.Init), opt.Subst)
	}
	for _, pairs := range [][]tkf.Pair{data.Pairs, opt.HeldOut} {
		for i := range pairs {
			if err := pairs[i].Validate(); err != nil {
				return err
			}
		}
	}
	_, err := opt.withDefaults(1, 0)
	return err
}

func train[M tkf.Process](ctx context.Context, l em.Mixed[M], pairs []tkf.Pair, opt TrainOptions) (TrainResult, error) {
	fit, err := Fit(ctx, Problem[M, tkf.Pair]{Learner: l.Learner, Start: l.Start, Items: pairs, HeldOut: opt.HeldOut}, opt.Options)
	m := fit.Model
	if l.Normalize != nil && fit.Iterations > 0 {
		var failed error
		if m, failed = l.Normalize(m, pairs); failed != nil {
			return TrainResult{}, errors.Join(err, failed)
		}
	}
	result := TrainResult{Result: Result[tkf.Process]{Model: m, Outcome: fit.Outcome}}
	for _, p := range l.Learner.Describe(m).Parameters {
		result.Parameters = append(result.Parameters, Uncertainty{p, math.NaN(), math.NaN()})
	}
	return result, err
}

func (opt TrainOptions) trainTKF(ctx context.Context, data em.Picked) (TrainResult, error) {
	start, learning, err := opt.startTKF(ctx, data)
	if err != nil {
		return TrainResult{}, err
	}
	result, err := train(ctx, em.Mixed[*tkf.Model]{Learner: em.NewTKFLearner(start, learning), Start: start}, data.Pairs, opt)
	if err != nil || !opt.StandardErrors {
		return result, err
	}
	m := result.Model.(*tkf.Model)
	errs, err := StandardErrors(ctx, em.NewTKFLearner(m, em.BaumWelchOptions{FixTimes: opt.FixTimes, Threads: opt.Threads}), m, data.Pairs)
	if err == nil {
		result.Parameters = errs
	}
	return result, err
}

// startTKF returns a TKF91 or TKF92 model, and says what of it is fitted.
func (opt TrainOptions) startTKF(ctx context.Context, data em.Picked) (start *tkf.Model, learning em.BaumWelchOptions, err error) {
	learning = em.BaumWelchOptions{TKF91: opt.Kind == TKF91, FixTimes: opt.FixTimes, SingleMStep: opt.SingleMStep, Threads: opt.Threads}
	init, _ := opt.Init.(*tkf.Model)
	switch {
	case init == nil:
	case (init.Rates().R == 0) == learning.TKF91:
		learning.Start = init.Rates()
	case learning.TKF91:
		learning.Start = tkf.RatesForLength(init.Rates().Mu, 0, init.MeanLength())
	default:
		learning.Start = tkf.RatesForLength(init.Rates().Mu, 0.5, init.MeanLength())
	}

	var subst *ctmc.Model
	if subst, learning.FitSubst, err = opt.StartSubst(data.Alphabet, data.Composition()); err == nil {
		start, err = em.StartTKF(ctx, subst, data.Pairs, learning)
	}
	return start, learning, err
}

// StartSubst returns the substitution model that Subst, FitSubst and Init choose
// for TKF91 or TKF92, given the counts of each state in the data, and how to fit
// it. A nil constraint means that it is held.
func (opt TrainOptions) StartSubst(a *seq.Alphabet, counts []float64) (*ctmc.Model, *em.Constraint, error) {
	var subst *ctmc.Model
	if init, ok := opt.Init.(*tkf.Model); ok && opt.Subst == "" {
		subst = init.Subst()
	} else {
		usual := map[*seq.Alphabet]string{seq.Protein: "LG", seq.DNA: "HKY85", seq.Binary: "F81"}
		named, c, err := em.StartSubst(cmp.Or(opt.Subst, usual[a], "GY94"), a, counts)
		if err != nil {
			return nil, nil, err
		}
		if rateOnly := c.Exchange == em.ScaledExchange || c.Exchange == em.EqualExchange; !rateOnly || c.Freqs != em.FixedFreqs {
			return named, &c, nil
		}
		subst = named
	}
	if opt.FitSubst {
		return subst.Normalized().WithName("GTR"), &em.Constraint{}, nil
	}
	return subst, nil, nil
}

// warmStart returns the model that a Mixture or MixDom is made from. Fitting it
// also finds the times of a small data set, at a fraction of their later cost.
func (opt TrainOptions) warmStart(ctx context.Context, data em.Picked) (tkf.Process, error) {
	if opt.Init != nil && opt.Subst == "" && kindOf(opt.Init) != TKF91 {
		return opt.Init, nil
	}
	opt.FitSubst, opt.SingleMStep = false, false
	start, learning, err := opt.startTKF(ctx, data)
	if err != nil {
		return nil, err
	}
	const most = 5000
	pairs := data.Pairs
	if len(pairs) > most {
		pairs = nil
		for some := range slices.Chunk(data.Pairs, (len(data.Pairs)-1)/most+1) {
			pairs = append(pairs, some[0])
		}
	}
	fit, err := em.Fit(ctx, em.NewTKFLearner(start, learning), start, pairs, em.Options{MaxIter: 5})
	return fit.Model, err
}

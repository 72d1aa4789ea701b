package em

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// MixtureOptions tunes [FitMixture] and [FitMixDom]. The zero value fits all
// the weights and indel rates, each pair's time, and the frequencies of each
// substitution model.
type MixtureOptions struct {
	// Options.Tol is 0.01 by default, as these models creep on long after
	// they have stopped improving on held-out data.
	Options

	// Constraint says how to fit the substitution models, which are the site
	// classes of MixDom. nil fits the frequencies and overall rate of each,
	// except that a Mixture's rates are held when the times are fitted, since
	// only their product shows. To hold all, use FixedExchange with FixedFreqs.
	Constraint *Constraint
	// SubstPrior is the prior on each substitution model. nil means a few
	// pseudocounts, centered on the average of the starting models.
	SubstPrior *SubstPrior
	// IndelPrior is the prior on each set of rates. nil means [WeakIndelPrior].
	IndelPrior *IndelPrior
	// Pseudocount is added to every outcome of every choice, such as that of a
	// component, a class, or whether there is one more link. It keeps a
	// component without data from wandering off. nil means 1. An outcome that
	// has probability 0 at the start keeps it.
	Pseudocount *float64

	// FixTimes takes each pair's Time as known. Otherwise times are fitted, and
	// if substitution rates are too, the result has a mean rate of 1.
	FixTimes bool
	// SingleMStep takes one closed-form step in the indel rates after each pass
	// over the pairs, where the default repeats it until they settle.
	SingleMStep bool

	// Threads is the number of goroutines. 0 means one for each core. The
	// result does not depend on it.
	Threads int
}

// mixtureLearning is what [fitMixed] needs of a learner.
type mixtureLearning[M any] interface {
	Learner[M, tkf.Pair, Tally]
	// conform returns the model nearest to m that obeys the constraint.
	conform(m M) (M, error)
	// normalize restates m and the pairs' times in expected substitutions per
	// site, unless something else sets the unit. The likelihood is the same.
	normalize(m M, pairs []tkf.Pair) (M, error)
}

func fitMixed[M any](ctx context.Context, l mixtureLearning[M], start M, pairs []tkf.Pair, opt MixtureOptions) (Result[M], error) {
	if len(pairs) == 0 {
		return Result[M]{}, errors.New("em: no pairs")
	}
	if err := errors.Join(validatePairs(pairs), opt.check()); err != nil {
		return Result[M]{}, err
	}
	start, err := l.conform(start)
	if err != nil {
		return Result[M]{}, err
	}
	if opt.Tol == 0 {
		opt.Tol = 0.01
	}
	fit, err := Fit(ctx, l, start, pairs, opt.Options)
	if fit.Iterations == 0 {
		return fit, err
	}
	normalized, failed := l.normalize(fit.Model, pairs)
	if failed != nil {
		return fit, errors.Join(err, failed)
	}
	fit.Model = normalized
	return fit, err
}

func (opt MixtureOptions) check() error {
	if n := opt.Pseudocount; n != nil && (!(*n >= 0) || math.IsInf(*n, 0)) {
		return fmt.Errorf("em: the pseudocount %g must be finite and not negative", *n)
	}
	return nil
}

// mixedParts fits the three things that mixtures and MixDom are made of: choices
// among outcomes, link processes and substitution models.
type mixedParts struct {
	opt         MixtureOptions
	pseudocount float64
	indelPrior  IndelPrior
	substPrior  SubstPrior
	constraint  Constraint
}

func newMixedParts(substs []*ctmc.Model, usual Constraint, opt MixtureOptions) mixedParts {
	p := mixedParts{opt: opt, pseudocount: 1, indelPrior: WeakIndelPrior(), constraint: usual}
	if opt.Pseudocount != nil {
		p.pseudocount = *opt.Pseudocount
	}
	if opt.IndelPrior != nil {
		p.indelPrior = *opt.IndelPrior
	}
	if opt.Constraint != nil {
		p.constraint = *opt.Constraint
	}
	if opt.SubstPrior != nil {
		p.substPrior = *opt.SubstPrior
		return p
	}
	// A jump or so for each free exchangeability, or for the few that all share.
	exchangeWeight := 1.0
	if sum := floats.Sum(substs[0].Exchange()); p.constraint.Exchange != FreeExchange && sum > 2 {
		exchangeWeight = 2 / sum
	}
	n := float64(len(substs))
	p.substPrior = PriorAround(substs[0], 0, 0)
	for _, m := range substs {
		one := PriorAround(m, float64(m.Size())/n, exchangeWeight/n)
		floats.Add(p.substPrior.Freqs, one.Freqs)
		floats.Add(p.substPrior.Jumps, one.Jumps)
		p.substPrior.Dwell += one.Dwell
	}
	return p
}

// numberedGroups names the groups of a Tally, from 1.
func numberedGroups(prefix string, n int) []string {
	names := make([]string, n)
	for k := range names {
		names[k] = prefix + "_" + strconv.Itoa(k+1)
	}
	return names
}

// maximizeChoice replaces probs with those that best explain counts.
func (p *mixedParts) maximizeChoice(probs, counts []float64) {
	next := make([]float64, len(probs))
	for k, prob := range probs {
		if prob > 0 {
			next[k] = max(counts[k], 0) + p.pseudocount
		}
	}
	setChoice(probs, next)
}

// setChoice makes probs proportional to weights, unless those are all 0. What
// was 0 stays so, and nothing else becomes 0.
func setChoice(probs, weights []float64) {
	total := floats.Sum(weights)
	if total == 0 {
		return
	}
	for k, prob := range probs {
		if prob > 0 {
			probs[k] = max(weights[k]/total, minMargin)
		}
	}
	floats.Scale(1/floats.Sum(probs), probs)
}

func (p *mixedParts) logChoicePrior(probs []float64) (sum float64) {
	for _, prob := range probs {
		if prob > 0 {
			sum += p.pseudocount * math.Log(prob)
		}
	}
	return sum
}

func appendChoice(x, probs []float64) []float64 {
	for _, prob := range probs {
		x = append(x, math.Log(prob))
	}
	return x
}

// cutChoice sets probs from the front of x.
func cutChoice(x, probs []float64) (rest []float64) {
	weights := slices.Clone(x[:len(probs)])
	top := slices.Max(weights)
	for k, w := range weights {
		weights[k] = math.Exp(w - top)
	}
	setChoice(probs, weights)
	return x[len(probs):]
}

// equilibriumDraws returns counts that, in the time bin 0, stand for sequences
// drawn from the equilibrium with the given number of links in all. They say
// nothing of r, having no step from a link to one of its kind.
func equilibriumDraws(sequences, links float64) *tkf.Transitions {
	var n tkf.Transitions
	n[tkf.Start][tkf.Match], n[tkf.Start][tkf.End] = links, sequences
	return &n
}

// maximizeRates uses up counts.
func (p *mixedParts) maximizeRates(ctx context.Context, rates tkf.Rates, counts TimeBins) (tkf.Rates, error) {
	counts.Add(0, p.pseudocount, equilibriumDraws(1, 1))
	if !p.opt.SingleMStep {
		fit, err := FitIndel(ctx, rates, counts, p.indelPrior, Options{Tol: 1e-9})
		return fit.Model, err
	}
	s, _, err := counts.Stats(rates)
	if err != nil {
		return rates, err
	}
	return MaximizeIndel(rates, s, p.indelPrior)
}

func (p *mixedParts) logRatesPrior(r tkf.Rates) float64 {
	return p.indelPrior.LogDensity(r) + p.logChoicePrior([]float64{r.Lambda / r.Mu, (r.Mu - r.Lambda) / r.Mu})
}

func slowed(r tkf.Rates, by float64) tkf.Rates {
	return tkf.Rates{Lambda: r.Lambda / by, Mu: r.Mu / by, R: r.R}
}

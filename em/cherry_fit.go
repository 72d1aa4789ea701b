package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/ramus-phylo/ramus/tkf"
)

// CherryOptions tunes [FitCherries]. The zero value fits one TKF92 model.
type CherryOptions struct {
	// Count says how cherries are found. Its Model is that of the first round,
	// and its Seed and Threads serve the mixtures too.
	Count CountOptions
	// Fit tunes each round's [Maraschino]. A mixture takes its Options,
	// Constraint and priors, and needs the joint likelihood.
	Fit MaraschinoOptions
	// Rounds is how often cherries are counted and the model fitted, each time
	// with the matrix of the round before. 0 means 2, or 3 under [Ancestors].
	// That method needs a good start, so its first of several uses [Neighbors].
	Rounds int

	// Components above 1 ends with [FitCherryMixture], and Classes above 1 with
	// [FitSiteClasses], from the given number of Starts. Only one may be set.
	// Site classes need whole trees, so for them a Method of "" means [Ancestors].
	Components, Classes, Starts int
}

// CherryResult is what was learned from cherries. Its rates are per substitution
// per site.
type CherryResult struct {
	CherryModel
	// Counts are those of the last round.
	Counts *CherryCounts
	// Stretch is the fitted mean rate, in the time unit of the counts. It is
	// near 1 once times and matrix agree.
	Stretch float64

	// These describe the last fit, which is that of the mixture if there is one.
	// Site classes explain the matches alone.
	LogLikelihood float64
	Iterations    int
	Converged     bool
}

// FitCherries learns a rate matrix and indel rates from a database of
// alignments. Each round reads the families once, so they must be a sequence
// that can be ranged over again. Memory is that of [CountCherries], unless a
// mixture is asked for: that keeps the cherries, in 7 to 30 bytes for each letter.
//
// If ctx ends, FitCherries returns the last model with ctx's error. Iterations
// is 0 if there is none.
func FitCherries(ctx context.Context, families iter.Seq2[CherryFamily, error], opt CherryOptions) (result CherryResult, err error) {
	if err := opt.Validate(); err != nil {
		return result, err
	}
	if opt.Classes > 1 {
		opt.Count.Method = cmp.Or(opt.Count.Method, Ancestors)
	}
	rounds, round, count := cmp.Or(opt.Rounds, 2), 0, opt.Count
	if opt.Rounds == 0 && count.Method == Ancestors {
		rounds = 3
	}
	if count.Resume != nil {
		round, count.Model = min(count.Resume.Round, rounds-1), count.Resume.Settings.Model
	}
	if opt.Count.Checkpoint != nil {
		count.Checkpoint = func(c *CherryCounts) error {
			c.Round = round
			return opt.Count.Checkpoint(c)
		}
	}
	for ; ; round++ {
		var counts *CherryCounts
		var found []Cherries
		last := round == rounds-1
		if count.Method = opt.Count.Method; count.Method == Ancestors && round == 0 && !last {
			count.Method = Neighbors
		}
		if last && opt.mixed() {
			found, counts, err = CollectCherries(ctx, families, count)
		} else {
			counts, err = CountCherries(ctx, families, count)
		}
		if err != nil {
			result.Converged = false
			return result, err
		}
		counts.Round = round
		fit, err := fitCounts(ctx, counts, opt.Fit)
		if fit.Iterations > 0 {
			result = fit
		}
		if err == nil && last && opt.mixed() {
			err = result.fitMixture(ctx, found, opt)
		}
		if ctx.Err() != nil && err != nil && count.Checkpoint != nil {
			err = cmp.Or(count.Checkpoint(counts), err)
		}
		if err != nil || last {
			result.Converged = result.Converged && err == nil
			return result, err
		}
		count.Model, count.Resume = result.Single.Subst(), nil
	}
}

// FitCherryCounts is the second half of one round of [FitCherries], for counts
// that were made elsewhere. It starts from the matrix that they were made with.
func FitCherryCounts(ctx context.Context, counts *CherryCounts, opt CherryOptions) (CherryResult, error) {
	if err := opt.Validate(); err != nil {
		return CherryResult{}, err
	}
	if opt.mixed() || opt.Rounds > 1 {
		return CherryResult{}, errors.New("em: mixtures and further rounds need the alignments, not their merged counts")
	}
	return fitCounts(ctx, counts, opt.Fit)
}

func (opt CherryOptions) mixed() bool { return max(opt.Components, opt.Classes) > 1 }

// Validate returns an error for options that contradict each other.
func (opt CherryOptions) Validate() error {
	c, classes := opt.Fit.Constraint, max(opt.Components, opt.Classes, 1)
	switch {
	case min(opt.Rounds, opt.Components, opt.Classes, opt.Fit.MaxIter) < 0 || !(opt.Fit.Tol >= 0):
		return errors.New("em: the numbers of rounds, components, classes and steps, and the tolerance, must not be negative")
	case c.ClassRates && !c.SharedExchange:
		return errors.New("em: rates for the classes need shared exchangeabilities")
	case opt.Components > 1 && opt.Classes > 1:
		return errors.New("em: a mixture has either components or site classes, not both")
	case opt.mixed() && (opt.Fit.Conditional || opt.Fit.QuasiNewton):
		return errors.New("em: mixtures are fitted by EM on the joint likelihood")
	case !opt.mixed() && (c.SharedExchange || c.ClassRates || c.FreqBlocks != nil):
		return errors.New("em: only the classes of a mixture can share parameters")
	case c.FreqBlocks != nil && len(c.FreqBlocks) != classes:
		return fmt.Errorf("em: the blocks of frequencies have %d labels for %d classes", len(c.FreqBlocks), classes)
	}
	return CherryMixtureOptions{Starts: opt.Starts}.check(classes)
}

func fitCounts(ctx context.Context, counts *CherryCounts, opt MaraschinoOptions) (CherryResult, error) {
	if len(counts.Families) == 0 && len(counts.Skipped) > 0 {
		return CherryResult{}, fmt.Errorf("em: every family was skipped, starting with: %s", counts.Skipped[0].Reason)
	}
	if err := counts.Validate(); err != nil {
		return CherryResult{}, err
	}
	if !counts.hasChange() {
		return CherryResult{}, errors.New("em: the cherries hold no substitution to learn from; a family needs two aligned rows that are related but not the same")
	}
	settings, err := counts.Settings.resolve(counts.Alphabet)
	if err != nil {
		return CherryResult{}, err
	}
	start, c := settings.Model, opt.Constraint
	opt.Constraint = Constraint{Exchange: c.Exchange, Freqs: c.Freqs, Groups: c.Groups}
	if c.Exchange != FixedExchange && c.Exchange != ScaledExchange || c.Freqs != FixedFreqs {
		start = start.WithName("learned")
	}
	fit, fitErr := Maraschino(ctx, start, counts.CherryTensor, opt)
	if fit.Iterations == 0 {
		return CherryResult{}, fitErr
	}
	result := CherryResult{
		Counts: counts, Stretch: fit.Model.Subst().MeanRate(),
		LogLikelihood: fit.LogLikelihood, Iterations: fit.Iterations, Converged: fit.Converged,
	}
	if result.Single, err = slowedModel(fit.Model, result.Stretch); err != nil {
		return CherryResult{}, err
	}
	return result, fitErr
}

// fitMixture goes on from the single model in r.
func (r *CherryResult) fitMixture(ctx context.Context, found []Cherries, opt CherryOptions) error {
	start, err := slowedModel(r.Single, 1/r.Stretch)
	if err != nil {
		return err
	}
	mixing := CherryMixtureOptions{
		Options: opt.Fit.Options, Constraint: opt.Fit.Constraint, IndelPrior: opt.Fit.IndelPrior, SubstPrior: opt.Fit.SubstPrior,
		Starts: opt.Starts, Seed: opt.Count.Seed, Threads: opt.Count.Threads,
	}
	classes, rates := opt.Classes, []tkf.Rates(nil)
	if opt.Components > 1 {
		classes, rates = opt.Components, []tkf.Rates{start.Rates()}
	}
	fit, fitErr := fitClasses(ctx, start.Subst(), rates, classes, found, mixing)
	if fit.Iterations == 0 {
		return fitErr
	}
	m := fit.Model
	if r.Stretch, err = normalizeClasses(m.substs, m.weights); err != nil {
		return err
	}
	r.LogLikelihood, r.Iterations, r.Converged = fit.LogLikelihood, fit.Iterations, fit.Converged
	if rates != nil {
		for k := range m.rates {
			m.rates[k] = slowed(m.rates[k], r.Stretch)
		}
		r.Mixture, err = m.join()
	} else if r.Single, err = tkf.New(r.Single.Subst(), slowed(start.Rates(), r.Stretch)); err == nil {
		// The indel rates go with the site classes, and so take their unit.
		r.Sites, err = m.siteMixture()
	}
	return cmp.Or(err, fitErr)
}

// slowedModel returns the same process, running slower by a factor.
func slowedModel(m *tkf.Model, by float64) (*tkf.Model, error) {
	matrix, err := m.Subst().Scaled(1 / by)
	if err != nil {
		return nil, err
	}
	return tkf.New(matrix, slowed(m.Rates(), by))
}

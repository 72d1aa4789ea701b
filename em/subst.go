package em

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// ExchangeRule says how an M-step may change the exchangeabilities S.
type ExchangeRule int

// The rules for exchangeabilities. Unless a rule says otherwise, the overall
// rate is free.
const (
	FreeExchange    ExchangeRule = iota // a value for each pair of states: GTR
	FixedExchange                       // as they are, the overall rate too
	ScaledExchange                      // as they are, times one factor: LG, WAG or a user's matrix
	EqualExchange                       // one value for all pairs: JC69 and F81
	KappaExchange                       // one for transitions and one for transversions: K80 and HKY85
	GroupedExchange                     // one for each group of Constraint.Groups: TN93, TIM and the like
	CodonExchange                       // a scale, κ and ω: GY94
	// CodonRatioExchange fits κ and ω with the exchangeability of synonymous
	// transversions held. It suits only data whose times are in that unit.
	CodonRatioExchange
)

// FreqRule says how an M-step may change the equilibrium frequencies π.
type FreqRule int

// The rules for frequencies.
const (
	FreeFreqs  FreqRule = iota // a value for each state; F61 for codons
	FixedFreqs                 // as they are: equal, published or counted
	F1x4Freqs                  // a codon's is the product of its bases'
	F3x4Freqs                  // the same, with base frequencies for each position
)

// Constraint says which parameters of a substitution model are free and which
// are tied together. The zero value frees all of them, which is GTR.
//
// Together the fields cover the M-steps of Holmes and Large, Appendix B.1:
//
//	HKY85                            {Exchange: KappaExchange}
//	GY94 with fitted F3x4            {Exchange: CodonExchange, Freqs: F3x4Freqs}
//	a rate for each class            {Exchange: ScaledExchange, Freqs: FixedFreqs}
//	one rate for all classes         the same with SharedExchange
//	a rate and frequencies           {Exchange: ScaledExchange}
//	frequencies tied in two blocks   {FreqBlocks: []int{0, 0, 1, 1}}
//	a profile mixture                {SharedExchange: true}
type Constraint struct {
	Exchange ExchangeRule
	Freqs    FreqRule

	// Groups labels each pair of states for GroupedExchange, in the order of
	// [ctmc.Model.Exchange]. Pairs with one label share a value, so TN93 is
	// {0, 1, 0, 0, 2, 0}.
	Groups []int

	// SharedExchange fits the free exchangeabilities once for all classes,
	// starting from those of the first. The sums of the classes'
	// exchangeabilities keep their ratios, unless ClassRates frees those.
	SharedExchange bool
	ClassRates     bool

	// FreqBlocks labels each class, and classes with one label share their
	// fitted frequencies. If it is nil, each class has its own.
	FreqBlocks []int
}

// MaximizeSubst is the M-step of a substitution model. Among the models that
// the constraint allows, it returns the one that maximizes the expected
// log-likelihood of the histories (see [ctmc.Stats]) plus the log prior.
//
// The step is exact. In particular the frequencies are not just proportional to
// counts, a common shortcut that favors fast-changing states and can lower the
// likelihood.
//
// The result keeps the time unit of the statistics: it is not normalized. What
// the constraint holds, or the statistics say nothing about, is taken from
// current, and statistics without a jump return current itself. So that EM can
// recover from them, estimated frequencies stop at 1e-10, and exchangeabilities
// at 1e-12 of their average.
func MaximizeSubst(current *ctmc.Model, s ctmc.Stats, c Constraint, prior SubstPrior) (*ctmc.Model, error) {
	models, err := MaximizeClasses([]*ctmc.Model{current}, []ctmc.Stats{s}, c, prior)
	if err != nil {
		return nil, err
	}
	return models[0], nil
}

// MaximizeClasses is [MaximizeSubst] for the classes of a mixture, each with its
// own statistics. The prior counts once for each set of parameters, however
// many classes share it.
func MaximizeClasses(current []*ctmc.Model, stats []ctmc.Stats, c Constraint, prior SubstPrior) ([]*ctmc.Model, error) {
	if err := checkClasses(current, stats); err != nil {
		return nil, err
	}
	a := current[0].Alphabet()
	if err := errors.Join(c.check(a, len(current)), prior.check(a.Size())); err != nil {
		return nil, err
	}
	if c.SharedExchange || c.FreqBlocks != nil {
		return newSubstSolver(current, stats, c, prior).solve()
	}
	var models []*ctmc.Model
	for k := range current {
		one, err := newSubstSolver(current[k:k+1], stats[k:k+1], c, prior).solve()
		if err != nil {
			return nil, err
		}
		models = append(models, one...)
	}
	return models, nil
}

func checkClasses(current []*ctmc.Model, stats []ctmc.Stats) error {
	if len(current) == 0 || len(current) != len(stats) || slices.Contains(current, nil) {
		return fmt.Errorf("em: need a model for each of %d sets of substitution statistics, and at least one", len(stats))
	}
	a := current[0].Alphabet()
	n := a.Size()
	for k, s := range stats {
		if other := current[k].Alphabet(); !other.Equal(a) {
			return fmt.Errorf("em: the classes mix the %s and %s alphabets", a, other)
		}
		err := errors.Join(
			checkSubstCounts("start counts", s.Start, n),
			checkSubstCounts("dwell times", s.Dwell, n),
			checkSubstCounts("jump counts", s.Jumps, n*n),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func checkSubstCounts(what string, values []float64, want int) error {
	if len(values) != want {
		return fmt.Errorf("em: got %d %s, want %d", len(values), what, want)
	}
	for _, v := range values {
		if !(v >= 0) || math.IsInf(v, 1) {
			return fmt.Errorf("em: one of the %s is %g, want a finite number, at least 0", what, v)
		}
	}
	return nil
}

func (c Constraint) check(a *seq.Alphabet, classes int) error {
	pairs := a.Size() * (a.Size() - 1) / 2
	switch {
	case c.Exchange < FreeExchange || c.Exchange > CodonRatioExchange:
		return fmt.Errorf("em: unknown rule %d for exchangeabilities", c.Exchange)
	case c.Freqs < FreeFreqs || c.Freqs > F3x4Freqs:
		return fmt.Errorf("em: unknown rule %d for frequencies", c.Freqs)
	case c.Exchange == KappaExchange && !a.Equal(seq.DNA):
		return fmt.Errorf("em: K80 and HKY85 need the dna alphabet, not %s", a)
	case (c.Exchange >= CodonExchange || c.Freqs >= F1x4Freqs) && !a.IsCodon():
		return fmt.Errorf("em: GY94, F1x4 and F3x4 need a codon alphabet, not %s", a)
	case c.Exchange == GroupedExchange && len(c.Groups) != pairs:
		return fmt.Errorf("em: Groups has %d labels for %d pairs of states", len(c.Groups), pairs)
	case c.Exchange != GroupedExchange && c.Groups != nil:
		return errors.New("em: Groups needs the rule GroupedExchange")
	case c.ClassRates && !c.SharedExchange:
		return errors.New("em: ClassRates needs SharedExchange")
	case c.FreqBlocks != nil && len(c.FreqBlocks) != classes:
		return fmt.Errorf("em: FreqBlocks has %d labels for %d classes", len(c.FreqBlocks), classes)
	}
	return nil
}

// substObjective returns what [MaximizeSubst] maximizes.
func substObjective(m *ctmc.Model, s ctmc.Stats, prior SubstPrior) float64 {
	n, sum := m.Size(), prior.logDensity(m)
	for ij, rate := range m.Rates() {
		if i := ij / n; i == ij%n {
			sum += countTimesLog(s.Start[i], m.Freq(i)) + s.Dwell[i]*rate
		} else {
			sum += countTimesLog(s.Jumps[ij], rate)
		}
	}
	return sum
}

// countTimesLog takes 0·ln 0 as 0.
func countTimesLog(count, x float64) float64 {
	if count == 0 {
		return 0
	}
	return count * math.Log(x)
}

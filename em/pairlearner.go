package em

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// The groups of the statistics of TKF91 and TKF92.
const (
	transitionsGroup = "transitions"
	linksGroup       = "links"         // in place of the transitions, under SingleMStep
	substGroup       = "substitutions" // absent unless that model is fitted
)

// pairLearner is the two steps of Baum-Welch.
type pairLearner struct {
	pairSteps[*tkf.Model]
	opt        BaumWelchOptions
	indelPrior IndelPrior
	substPrior SubstPrior
}

// NewTKFLearner returns the two steps of [BaumWelch], for [Fit] or package svi,
// with the default prior on substitutions centered on start. It ignores
// opt.Options, opt.Start and opt.TKF91: a model with r = 0 stays TKF91.
//
// Where times and substitutions are both fitted, start must have a mean rate
// of 1. A learner serves one fit at a time.
func NewTKFLearner(start *tkf.Model, opt BaumWelchOptions) PairLearner[*tkf.Model] {
	return newPairLearner(start.Subst(), opt)
}

func newPairLearner(subst *ctmc.Model, opt BaumWelchOptions) *pairLearner {
	l := &pairLearner{opt: opt, indelPrior: WeakIndelPrior()}
	l.fixTimes, l.threads = opt.FixTimes, opt.Threads
	l.newCounter = func(m *tkf.Model) pairCounter[*tkf.Model] {
		return &tkfCounter{aligner: tkf.NewAligner(m), fitSubst: opt.FitSubst != nil, convert: opt.SingleMStep}
	}
	if opt.IndelPrior != nil {
		l.indelPrior = *opt.IndelPrior
	}
	if opt.SubstPrior != nil {
		l.substPrior = *opt.SubstPrior
	} else {
		l.substPrior = PriorAround(subst, float64(subst.Size()), 1)
	}
	return l
}

type tkfCounter struct {
	aligner  *tkf.Aligner
	counts   tkf.Counts
	rates    tkf.Rates
	convert  bool // turn transitions into births and deaths at once
	fitSubst bool
	bridge   *ctmc.Bridge
	size     int
}

func (c *tkfCounter) reset(m *tkf.Model) {
	c.aligner.Reset(m)
	c.rates = m.Rates()
	if c.fitSubst {
		c.bridge, c.size = ctmc.NewBridge(m.Subst()), m.Subst().Size()
	}
}

func (c *tkfCounter) align(p tkf.Pair) (float64, error) { return c.aligner.Expect(p, &c.counts) }

func (c *tkfCounter) improveTime(t float64) (float64, error) {
	return c.aligner.ImproveTime(&c.counts, t)
}

func (c *tkfCounter) add(to Tally, t float64) error {
	if c.convert {
		branch, err := c.rates.At(t)
		if err != nil {
			return err
		}
		s := branch.Stats(&c.counts.Transitions)
		floats.Add(to.Counts(linksGroup, 8), []float64{s.Births, s.Deaths, s.LinkTime, s.Time, s.Links, s.Sequences, s.Extensions, s.Fragments})
	} else {
		to.SpreadTransitions(transitionsGroup, t, 1, &c.counts.Transitions)
	}
	if !c.fitSubst {
		return nil
	}
	floats.Add(to.Subst(substGroup, c.size).Start, c.counts.Unmatched)
	return c.bridge.Add(c.counts.Matches, t)
}

func (c *tkfCounter) flush(to Tally) {
	if c.fitSubst {
		stats := to.Subst(substGroup, c.size)
		c.bridge.AddTo(&stats)
		c.bridge.Reset()
	}
}

func (l *pairLearner) Maximize(ctx context.Context, m *tkf.Model, s Tally) (*tkf.Model, error) {
	rates, err := l.maximizeRates(ctx, m.Rates(), s)
	if err != nil {
		return nil, err
	}
	subst := m.Subst()
	if l.opt.FitSubst != nil {
		if subst, err = l.maximizeMatrix(subst, s.Subst(substGroup, subst.Size())); err != nil {
			return nil, err
		}
	}
	return tkf.New(subst, rates)
}

// linkStats returns the births, deaths and the like that s implies under rates.
func (l *pairLearner) linkStats(rates tkf.Rates, s Tally) (tkf.Stats, error) {
	if !l.opt.SingleMStep {
		stats, _, err := s.TimeBins(transitionsGroup).Stats(rates)
		return stats, err
	}
	n := s.Counts(linksGroup, 8)
	return tkf.Stats{Births: n[0], Deaths: n[1], LinkTime: n[2], Time: n[3], Links: n[4], Sequences: n[5], Extensions: n[6], Fragments: n[7]}, nil
}

func (l *pairLearner) maximizeRates(ctx context.Context, rates tkf.Rates, s Tally) (tkf.Rates, error) {
	if l.opt.SingleMStep {
		stats, err := l.linkStats(rates, s)
		if err != nil {
			return rates, err
		}
		return MaximizeIndel(rates, stats, l.indelPrior)
	}
	fit, err := FitIndel(ctx, rates, s.TimeBins(transitionsGroup), l.indelPrior, Options{Tol: 1e-9})
	return fit.Model, err
}

func (l *pairLearner) maximizeMatrix(current *ctmc.Model, s ctmc.Stats) (*ctmc.Model, error) {
	next, err := MaximizeSubst(current, s, *l.opt.FitSubst, l.substPrior)
	if err != nil || l.opt.FixTimes {
		return next, err
	}
	// The times were just fitted to the current scale, so going back to it
	// costs next to nothing. Moving them instead would shift the rates under
	// their prior, and could lower the objective.
	next = next.Normalized()
	if substObjective(next, s, l.substPrior) < substObjective(current, s, l.substPrior) {
		return current, nil
	}
	return next, nil
}

func (l *pairLearner) LogPrior(m *tkf.Model) float64 {
	sum := l.indelPrior.LogDensity(m.Rates())
	if l.opt.FitSubst != nil {
		sum += l.substPrior.logDensity(m.Subst())
	}
	return sum
}

func (l *pairLearner) Pack(m *tkf.Model, pairs []tkf.Pair) []float64 {
	x := appendRates(nil, m.Rates())
	if l.opt.FitSubst != nil {
		x = appendMatrix(x, m.Subst())
	}
	return l.appendTimes(x, pairs)
}

func (l *pairLearner) Unpack(x []float64, like *tkf.Model, pairs []tkf.Pair) (m *tkf.Model, err error) {
	rates, x := cutRates(x, like.Rates())
	subst := like.Subst()
	if l.opt.FitSubst != nil {
		if subst, x, err = cutMatrix(x, subst); err != nil {
			return nil, err
		}
		if !l.opt.FixTimes {
			subst = subst.Normalized()
		}
	}
	l.setTimes(x, pairs)
	return tkf.New(subst, rates)
}

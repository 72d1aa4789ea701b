package mcmc

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/seq"
)

// A Clock dates the tips. Times are then years before [Clock.Present], and sizes
// are individuals × years a generation.
type Clock struct {
	// Dates has one for each tip. A tip whose date is a range is sampled in it,
	// under a uniform prior.
	Dates []seq.Date

	// Sites turns a rate per site into one per sequence; see
	// [coalescent.Sites.EffectiveLength]. 0 means 1.
	Sites float64

	// Rate fixes the substitutions per site per year. If it is 0 they are estimated
	// under RatePrior, whose zero value means a median of 1e-5 and an SD of 5.
	Rate      float64
	RatePrior LogNormal
}

// Present returns the latest date that a tip can have, in decimal years.
func (c *Clock) Present() float64 {
	present := math.Inf(-1)
	for _, date := range c.Dates {
		present = max(present, date.Latest)
	}
	return present
}

// Varies reports whether the dates can tell more than undated tips would. That
// takes two that differ or, if the rate is known, one that is a range.
func (c *Clock) Varies() bool {
	for _, date := range c.Dates {
		if date != c.Dates[0] || c.Rate > 0 && date.Earliest < date.Latest {
			return true
		}
	}
	return false
}

// A LogNormal is the prior of a positive number whose log is Normal with the
// standard deviation SD. With an SD of +Inf it is flat in the log.
type LogNormal struct{ Median, SD float64 }

// The defaults for dated tips reach from outbreaks to ancient DNA.
var (
	defaultRatePrior = LogNormal{1e-5, 5}
	defaultSizePrior = LogNormal{100, 6}
	flat             = LogNormal{1, math.Inf(1)}
)

func (p LogNormal) valid() bool { return p.Median > 1e-100 && p.Median < 1e100 && p.SD > 1e-100 }

func (p LogNormal) precision() float64 { return 1 / (p.SD * p.SD) }

func (p LogNormal) logDensity(log float64) float64 {
	z := (log - math.Log(p.Median)) / p.SD
	return -z * z / 2
}

func (p LogNormal) cost(log, step float64) float64 { return p.logDensity(log) - p.logDensity(log+step) }

// A model is what the options say about sizes, dates and the rate.
type model struct {
	prior     coalescent.Prior
	numSizes  int
	others    []string
	fixed     bool // the parameters of the prior stay as they start
	sizePrior LogNormal

	// explicit is set unless the lengths of the intervals can be integrated out.
	explicit bool

	ages      []ageRange // nil without a clock
	sites     float64
	knownRate float64   // for a sequence, or 0
	ratePrior LogNormal // for a sequence
}

type ageRange struct{ least, most float64 }

// datedGroups is the default size of a Skyline for dated tips. With a size for
// each interval, explicit times would mix slowly.
const datedGroups = 10

func (o Options) model(tips int) (m model, err error) {
	m = model{fixed: len(o.FixedSizes) > 0, sizePrior: cmp.Or(o.SizePrior, flat), sites: 1, knownRate: 1}
	if m.prior, err = o.prior(tips); err != nil {
		return m, err
	}
	m.numSizes, m.others = m.prior.Parameters()
	if m.numSizes < min(len(m.others), 1) {
		return m, errors.New("mcmc: the first parameter of a prior must be a log size")
	}
	_, skyline := m.prior.(*coalescent.Skyline)
	m.fixed = m.fixed || m.numSizes == 0
	m.explicit = !skyline || o.Clock != nil || m.sizePrior != flat
	if o.Clock != nil {
		m.sizePrior = cmp.Or(o.SizePrior, defaultSizePrior)
		err = m.setClock(o.Clock, tips)
	}
	switch {
	case !m.sizePrior.valid():
		return m, fmt.Errorf("mcmc: the prior of the size needs a positive median and SD, not %+v", m.sizePrior)
	case m.explicit && cmp.Or(o.Sampler, Fast) != Fast:
		return m, errors.New("mcmc: dated tips, and priors other than the Skyline, need the fast sampler")
	}
	return m, err
}

func (o Options) prior(tips int) (coalescent.Prior, error) {
	if o.Prior != nil && (o.Groups > 0 || len(o.FixedSizes) > 0) {
		return nil, errors.New("mcmc: a prior excludes groups and fixed sizes")
	}
	switch prior := o.Prior.(type) {
	case nil:
		if o.Clock != nil {
			return coalescent.NewDatedSkyline(tips, cmp.Or(len(o.FixedSizes), o.Groups, min(tips-1, datedGroups)))
		}
		return coalescent.NewSkyline(tips, cmp.Or(len(o.FixedSizes), o.Groups, coalescent.DefaultGroups(tips)))
	case *coalescent.Skygrid:
		return prior, prior.Validate()
	case *coalescent.Skyline:
		if prior.NumTips() != tips {
			return nil, fmt.Errorf("mcmc: a Skyline for %d tips cannot serve %d", prior.NumTips(), tips)
		}
	}
	return o.Prior, nil
}

func (m *model) setClock(c *Clock, tips int) error {
	m.sites, m.ratePrior = cmp.Or(c.Sites, 1), cmp.Or(c.RatePrior, defaultRatePrior)
	m.knownRate = c.Rate * m.sites
	m.ratePrior.Median *= m.sites
	switch {
	case len(c.Dates) != tips:
		return fmt.Errorf("mcmc: %d dates for %d tips", len(c.Dates), tips)
	case !(m.sites > 0 && m.sites < 1e30 && (c.Rate == 0 || c.Rate > 1e-30 && c.Rate < 1e30)):
		return fmt.Errorf("mcmc: a rate of %g on %g sites is out of range", c.Rate, c.Sites)
	case !m.ratePrior.valid() || math.IsInf(m.ratePrior.SD, 0):
		// As the rate falls to 0 the likelihood tends to that of undated tips, not to 0.
		return fmt.Errorf("mcmc: the prior of the rate needs a positive and finite median and SD, not %+v", c.RatePrior)
	}
	present := c.Present()
	for tip, date := range c.Dates {
		if !(date.Earliest <= date.Latest && max(-date.Earliest, date.Latest) < 1e30) {
			return fmt.Errorf("mcmc: the date of tip %d, from %g to %g, is no range of years", tip, date.Earliest, date.Latest)
		}
		m.ages = append(m.ages, ageRange{present - date.Latest, present - date.Earliest})
	}
	return nil
}

// start turns the state of an undated chain, whose tree and size are in units of
// mutations, into one of this model. An unknown rate starts where the tree is a
// few times as high as the dates are apart: at far lower rates they would give a
// chain no hint of the way back.
func (m model) start(state *chainState, fixedSizes []float64, rng *source) {
	t := newTimedTree(rng, state.Tree, state.ByRank, true)
	s, oldest := newStretcher(t), 0.0
	for tip, age := range m.ages {
		s.byNode[tip] = age.least + rng.uniform()*(age.most-age.least)
		oldest = max(oldest, age.most)
	}
	if state.Rate = m.knownRate; state.Rate == 0 {
		if state.Rate = m.ratePrior.Median; oldest > 0 {
			state.Rate = state.Tree.Height() / oldest * math.Exp(-2*rng.uniform())
		}
	}
	s.raise(t, 1/state.Rate)
	s.apply(t)
	for tip := range m.ages {
		t.nodes[tip].time = s.byNode[tip]
	}
	t.dated = m.ages != nil
	state.Tree, state.ByRank = t.genealogy(), t.byRank
	state.Parameters = make([]float64, m.numSizes+len(m.others))
	for i := range m.numSizes {
		if state.Parameters[i] = math.Log(state.Sizes[0] / state.Rate); m.fixed {
			state.Parameters[i] = math.Log(fixedSizes[i])
		}
	}
	state.Sizes, state.Path = nil, nil
}

package em

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// FitMixture is [BaumWelch] for a mixture of TKF92 models: it sums over each
// pair's component as well as its alignments. [StartMixture] gives a start.
// Components that are TKF91 stay so.
//
// Unless opt.FixTimes is set it also estimates the Time of each pair, in place.
// If ctx ends, it returns the best model so far with ctx's error.
func FitMixture(ctx context.Context, start *tkf.Mixture, pairs []tkf.Pair, opt MixtureOptions) (Result[*tkf.Mixture], error) {
	if start == nil {
		return Result[*tkf.Mixture]{}, errors.New("em: no starting model")
	}
	return fitMixed(ctx, newMixtureLearner(start, opt), start, pairs, opt)
}

// The groups of a mixture's statistics, beside classGroup.
const (
	componentWeightsGroup = "component_weights"
	componentGroup        = "component" // with a number: its transitions, by time
)

// mixtureLearner is the two steps of EM for a [tkf.Mixture].
type mixtureLearner struct {
	pairSteps[*tkf.Mixture]
	mixedParts
}

func newMixtureLearner(start *tkf.Mixture, opt MixtureOptions) *mixtureLearner {
	usual := Constraint{Exchange: FixedExchange}
	if opt.FixTimes {
		usual.Exchange = ScaledExchange
	}
	l := &mixtureLearner{mixedParts: newMixedParts(splitMixture(start).substs, usual, opt)}
	l.fixTimes, l.threads = opt.FixTimes, opt.Threads
	l.newCounter = func(m *tkf.Mixture) pairCounter[*tkf.Mixture] {
		return &mixtureCounter{aligner: tkf.NewMixtureAligner(m), fitSubst: l.fitsClasses()}
	}
	return l
}

// mixtureParams are the parameters of a mixture, free to be changed.
type mixtureParams struct {
	weights []float64
	rates   []tkf.Rates
	substs  []*ctmc.Model
}

func splitMixture(m *tkf.Mixture) mixtureParams {
	p := mixtureParams{weights: m.Weights()}
	for _, c := range m.Components() {
		p.rates, p.substs = append(p.rates, c.Rates()), append(p.substs, c.Subst())
	}
	return p
}

func (p mixtureParams) join() (m *tkf.Mixture, err error) {
	components := make([]*tkf.Model, len(p.rates))
	for k, rates := range p.rates {
		if components[k], err = tkf.New(p.substs[k], rates); err != nil {
			return nil, err
		}
	}
	return tkf.NewMixture(p.weights, components)
}

type mixtureCounter struct {
	classCounter
	aligner    *tkf.MixtureAligner
	counts     tkf.MixtureCounts
	components []string
	fitSubst   bool
}

func (c *mixtureCounter) reset(m *tkf.Mixture) {
	c.aligner.Reset(m)
	substs := splitMixture(m).substs
	c.components = numberedGroups(componentGroup, len(substs))
	if c.fitSubst {
		c.classCounter.reset(substs)
	}
}

func (c *mixtureCounter) align(p tkf.Pair) (float64, error) { return c.aligner.Expect(p, &c.counts) }

func (c *mixtureCounter) improveTime(t float64) (float64, error) {
	return c.aligner.ImproveTime(&c.counts, t)
}

func (c *mixtureCounter) add(to Tally, t float64) error {
	floats.Add(to.Counts(componentWeightsGroup, len(c.components)), c.counts.Shares)
	for k, group := range c.components {
		to.SpreadTransitions(group, t, 1, &c.counts.Components[k].Transitions)
	}
	return c.classCounter.add(to, c.counts.Components, t)
}

func (l *mixtureLearner) Maximize(ctx context.Context, m *tkf.Mixture, s Tally) (_ *tkf.Mixture, err error) {
	p := splitMixture(m)
	l.maximizeChoice(p.weights, s.Counts(componentWeightsGroup, len(p.weights)))
	for k, group := range numberedGroups(componentGroup, len(p.rates)) {
		if p.rates[k], err = l.maximizeRates(ctx, p.rates[k], s.TimeBins(group)); err != nil {
			return nil, err
		}
	}
	if p.substs, err = l.maximizeClasses(p.substs, s); err != nil {
		return nil, err
	}
	return p.join()
}

func (l *mixtureLearner) LogPrior(m *tkf.Mixture) float64 {
	p := splitMixture(m)
	sum := l.logChoicePrior(p.weights) + l.logClassesPrior(p.substs)
	for _, rates := range p.rates {
		sum += l.logRatesPrior(rates)
	}
	return sum
}

func (l *mixtureLearner) Pack(m *tkf.Mixture, pairs []tkf.Pair) []float64 {
	p := splitMixture(m)
	x := appendChoice(nil, p.weights)
	for _, rates := range p.rates {
		x = appendRates(x, rates)
	}
	return l.appendTimes(l.appendClasses(x, p.substs), pairs)
}

func (l *mixtureLearner) Unpack(x []float64, like *tkf.Mixture, pairs []tkf.Pair) (_ *tkf.Mixture, err error) {
	p := splitMixture(like)
	x = cutChoice(x, p.weights)
	for k, rates := range p.rates {
		p.rates[k], x = cutRates(x, rates)
	}
	if x, err = l.cutClasses(x, p.substs); err != nil {
		return nil, err
	}
	l.setTimes(x, pairs)
	return p.join()
}

func (l *mixtureLearner) conform(m *tkf.Mixture) (_ *tkf.Mixture, err error) {
	p := splitMixture(m)
	if p.substs, err = l.conformClasses(p.substs); err != nil {
		return nil, err
	}
	return p.join()
}

func (l *mixtureLearner) normalize(m *tkf.Mixture, pairs []tkf.Pair) (*tkf.Mixture, error) {
	if !l.unitIsFree() {
		return m, nil
	}
	p := splitMixture(m)
	rate, err := normalizeClasses(p.substs, p.weights)
	if err != nil {
		return nil, err
	}
	for k, rates := range p.rates {
		p.rates[k] = slowed(rates, rate)
	}
	if m, err = p.join(); err == nil {
		stretchTimes(pairs, rate)
	}
	return m, err
}

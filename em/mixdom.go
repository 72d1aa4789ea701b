package em

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/tkf"
)

// FitMixDom is [BaumWelch] for MixDom: it sums over each pair's domains,
// fragments and site classes as well as its alignments. [StartMixDom] gives a
// start. The likelihood has many peaks, and the types come in no fixed order.
//
// Unless opt.FixTimes is set it also estimates the Time of each pair, in place.
// If ctx ends, it returns the best model so far with ctx's error.
func FitMixDom(ctx context.Context, start *tkf.MixDom, pairs []tkf.Pair, opt MixtureOptions) (Result[*tkf.MixDom], error) {
	if start == nil {
		return Result[*tkf.MixDom]{}, errors.New("em: no starting model")
	}
	return fitMixed(ctx, newMixDomLearner(start, opt), start, pairs, opt)
}

// The groups of MixDom's statistics, beside classGroup.
const (
	topGroup           = "top" // transitions between domains, by time
	domainWeightsGroup = "domain_weights"
	// These two take the number of a domain type.
	domainGroup = "domain" // transitions between its fragments, by time
	sitesGroup  = "sites"  // the counts of its siteChoices
)

// mixDomLearner is the two steps of EM for a [tkf.MixDom].
type mixDomLearner struct {
	pairSteps[*tkf.MixDom]
	mixedParts
}

func newMixDomLearner(start *tkf.MixDom, opt MixtureOptions) *mixDomLearner {
	l := &mixDomLearner{mixedParts: newMixedParts(start.Params().Classes, Constraint{Exchange: ScaledExchange}, opt)}
	l.fixTimes, l.threads = opt.FixTimes, opt.Threads
	l.newCounter = func(m *tkf.MixDom) pairCounter[*tkf.MixDom] {
		return &mixDomCounter{aligner: tkf.NewMixDomAligner(m), fitSubst: l.fitsClasses()}
	}
	return l
}

// eachChoice lets visit read and change each set of probabilities of p: the
// weights of the domain types, and then the siteChoices of each.
func eachChoice(p *tkf.MixDomParams, visit func(probs []float64)) {
	weights := make([]float64, len(p.Domains))
	for d, domain := range p.Domains {
		weights[d] = domain.Weight
	}
	visit(weights)
	for d := range p.Domains {
		p.Domains[d].Weight = weights[d]
		siteChoices(p.Domains[d].Fragments, visit)
	}
}

// choiceCounts returns the counts behind the probabilities of eachChoice, in its order.
func choiceCounts(p tkf.MixDomParams, s Tally) []float64 {
	domains, fragments := len(p.Domains), len(p.Domains[0].Fragments)
	counts := slices.Clone(s.Counts(domainWeightsGroup, domains))
	for _, group := range numberedGroups(sitesGroup, domains) {
		counts = append(counts, s.Counts(group, fragments*(fragments+len(p.Classes)+2))...)
	}
	return counts
}

// siteChoices visits the choice of a fragment's first type and, for each type,
// the choices of what comes next (the end is last) and of a class.
func siteChoices(fragments []tkf.Fragment, visit func(probs []float64)) {
	first := make([]float64, len(fragments))
	for f, fragment := range fragments {
		first[f] = fragment.Weight
	}
	visit(first)
	for f := range fragments {
		fragment := &fragments[f]
		next := append(slices.Clone(fragment.Next), fragment.End())
		visit(next)
		fragment.Weight, fragment.Next = first[f], next[:len(fragments)]
		visit(fragment.Classes)
	}
}

// appendSiteCounts follows the order of siteChoices.
func appendSiteCounts(x []float64, fragments []tkf.FragmentCounts) []float64 {
	for _, f := range fragments {
		x = append(x, f.First)
	}
	for _, f := range fragments {
		x = append(append(append(x, f.Next...), f.Last), f.Classes...)
	}
	return x
}

// eachRates lets visit read and change the rates of whole domains, and then
// those of each type.
func eachRates(p *tkf.MixDomParams, visit func(tkf.Rates) tkf.Rates) {
	top := visit(p.Rates())
	p.Lambda, p.Mu = top.Lambda, top.Mu
	for d, domain := range p.Domains {
		rates := visit(domain.Rates())
		p.Domains[d].Lambda, p.Domains[d].Mu = rates.Lambda, rates.Mu
	}
}

type mixDomCounter struct {
	classCounter
	aligner        *tkf.MixDomAligner
	counts         tkf.MixDomCounts
	domains, sites []string
	flat           []float64
	fitSubst       bool
}

func (c *mixDomCounter) reset(m *tkf.MixDom) {
	c.aligner.Reset(m)
	p := m.Params()
	c.domains, c.sites = numberedGroups(domainGroup, len(p.Domains)), numberedGroups(sitesGroup, len(p.Domains))
	if c.fitSubst {
		c.classCounter.reset(p.Classes)
	}
}

func (c *mixDomCounter) align(p tkf.Pair) (float64, error) { return c.aligner.Expect(p, &c.counts) }

func (c *mixDomCounter) improveTime(t float64) (float64, error) {
	return c.aligner.ImproveTime(&c.counts, t)
}

func (c *mixDomCounter) add(to Tally, t float64) error {
	to.SpreadTransitions(topGroup, t, 1, &c.counts.Top)
	weights := to.Counts(domainWeightsGroup, len(c.domains))
	for d := range c.counts.Domains {
		counts := &c.counts.Domains[d]
		weights[d] += counts.Total()
		to.SpreadTransitions(c.domains[d], t, 1, &counts.Surviving)
		to.SpreadTransitions(c.domains[d], 0, 1, equilibriumDraws(counts.Unmatched, counts.UnmatchedLinks))
		c.flat = appendSiteCounts(c.flat[:0], counts.Fragments)
		floats.Add(to.Counts(c.sites[d], len(c.flat)), c.flat)
	}
	return c.classCounter.add(to, c.counts.Classes, t)
}

func (l *mixDomLearner) Maximize(ctx context.Context, m *tkf.MixDom, s Tally) (_ *tkf.MixDom, err error) {
	p := m.Params()
	counts := choiceCounts(p, s)
	eachChoice(&p, func(probs []float64) {
		l.maximizeChoice(probs, counts)
		counts = counts[len(probs):]
	})

	groups := append([]string{topGroup}, numberedGroups(domainGroup, len(p.Domains))...)
	eachRates(&p, func(rates tkf.Rates) tkf.Rates {
		if err == nil {
			rates, err = l.maximizeRates(ctx, rates, s.TimeBins(groups[0]))
		}
		groups = groups[1:]
		return rates
	})
	if err != nil {
		return nil, err
	}
	if p.Classes, err = l.maximizeClasses(p.Classes, s); err != nil {
		return nil, err
	}
	return tkf.NewMixDom(p)
}

func (l *mixDomLearner) LogPrior(m *tkf.MixDom) float64 {
	p := m.Params()
	sum := l.logClassesPrior(p.Classes)
	eachChoice(&p, func(probs []float64) { sum += l.logChoicePrior(probs) })
	eachRates(&p, func(rates tkf.Rates) tkf.Rates {
		sum += l.logRatesPrior(rates)
		return rates
	})
	return sum
}

func (l *mixDomLearner) Pack(m *tkf.MixDom, pairs []tkf.Pair) (x []float64) {
	p := m.Params()
	eachChoice(&p, func(probs []float64) { x = appendChoice(x, probs) })
	eachRates(&p, func(rates tkf.Rates) tkf.Rates {
		x = appendRates(x, rates)
		return rates
	})
	return l.appendTimes(l.appendClasses(x, p.Classes), pairs)
}

func (l *mixDomLearner) Unpack(x []float64, like *tkf.MixDom, pairs []tkf.Pair) (_ *tkf.MixDom, err error) {
	p := like.Params()
	eachChoice(&p, func(probs []float64) { x = cutChoice(x, probs) })
	eachRates(&p, func(rates tkf.Rates) tkf.Rates {
		rates, x = cutRates(x, rates)
		return rates
	})
	if x, err = l.cutClasses(x, p.Classes); err != nil {
		return nil, err
	}
	l.setTimes(x, pairs)
	return tkf.NewMixDom(p)
}

func (l *mixDomLearner) conform(m *tkf.MixDom) (_ *tkf.MixDom, err error) {
	p := m.Params()
	if p.Classes, err = l.conformClasses(p.Classes); err != nil {
		return nil, err
	}
	return tkf.NewMixDom(p)
}

func (l *mixDomLearner) normalize(m *tkf.MixDom, pairs []tkf.Pair) (*tkf.MixDom, error) {
	if !l.unitIsFree() {
		return m, nil
	}
	p := m.Params()
	_, shares := m.Shares()
	rate, err := normalizeClasses(p.Classes, shares)
	if err != nil {
		return nil, err
	}
	eachRates(&p, func(rates tkf.Rates) tkf.Rates { return slowed(rates, rate) })
	if m, err = tkf.NewMixDom(p); err == nil {
		stretchTimes(pairs, rate)
	}
	return m, err
}

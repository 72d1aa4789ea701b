package em

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// By Fisher's identity the gradient of a log-likelihood is that of the expected
// complete log-likelihood, which is linear in the statistics. Each part of a
// model has one function that appends its gradient, and one that cuts its shifts
// off the front of a vector.

func (l *pairLearner) Gradient(m *tkf.Model, s Tally) ([]float64, error) {
	links, err := l.linkStats(m.Rates(), s)
	if err != nil {
		return nil, err
	}
	g := appendRatesGradient(nil, m.Rates(), links, l.indelPrior)
	if l.opt.FitSubst == nil {
		return g, nil
	}
	subst := m.Subst()
	bySubst := substGradient(subst, s.Subst(substGroup, subst.Size()), l.substPrior)
	if !l.opt.FixTimes {
		bySubst.addRateGradient(-floats.Sum(bySubst.exchange), subst)
	}
	return appendMatrixGradients(g, []*ctmc.Model{subst}, *l.opt.FitSubst, []matrixGradient{bySubst}), nil
}

func (l *pairLearner) Move(m *tkf.Model, dx []float64) (*tkf.Model, error) {
	rates, dx := moveRates(m.Rates(), dx)
	substs := []*ctmc.Model{m.Subst()}
	if l.opt.FitSubst != nil {
		if err := moveMatrices(substs, *l.opt.FitSubst, dx); err != nil {
			return nil, err
		}
		if !l.opt.FixTimes {
			substs[0] = substs[0].Normalized()
		}
	}
	return tkf.New(substs[0], rates)
}

// appendRatesGradient differentiates by log μ, logit(λ/μ) and, unless r is 0,
// logit r. Written so, no two large terms cancel when λ is near μ.
func appendRatesGradient(g []float64, r tkf.Rates, s tkf.Stats, prior IndelPrior) []float64 {
	linkTime := s.LinkTime + prior.Exposure
	births := s.Births + prior.Births - r.Lambda*(linkTime+s.Time)
	deaths := s.Deaths + prior.Deaths - r.Mu*linkTime
	kappa, notKappa := r.Lambda/r.Mu, (r.Mu-r.Lambda)/r.Mu
	g = append(g, births+deaths, notKappa*(births+s.Links)-kappa*s.Sequences)
	if r.R == 0 {
		return g
	}
	return append(g, (1-r.R)*(s.Extensions+prior.Extensions)-r.R*(s.Fragments+prior.Fragments))
}

func moveRates(r tkf.Rates, dx []float64) (moved tkf.Rates, rest []float64) {
	n := 3
	if r.R == 0 {
		n = 2
	}
	x := appendRates(nil, r)
	floats.Add(x[:n], dx[:n])
	moved, _ = cutRates(x, r)
	return moved, dx[n:]
}

// appendChoiceGradient differentiates Σ (counts+prior)·log probs by the
// logarithms of the probabilities before they are normalized.
func appendChoiceGradient(g, probs, counts []float64, prior float64) []float64 {
	first, total := len(g), 0.0
	for i, prob := range probs {
		n := 0.0
		if prob > 0 {
			n = counts[i] + prior
		}
		g, total = append(g, n), total+n
	}
	floats.AddScaled(g[first:], -total, probs)
	return g
}

func moveChoice(probs, dx []float64) (rest []float64) {
	x := appendChoice(nil, probs)
	floats.Add(x, dx[:len(x)])
	cutChoice(x, probs)
	return dx[len(x):]
}

func (p *mixedParts) appendRatesGradient(g []float64, r tkf.Rates, counts TimeBins) ([]float64, error) {
	counts.Add(0, p.pseudocount, equilibriumDraws(1, 1))
	s, _, err := counts.Stats(r)
	return appendRatesGradient(g, r, s, p.indelPrior), err
}

// appendClassesGradient counts the prior of shared parameters once.
func (p *mixedParts) appendClassesGradient(g []float64, substs []*ctmc.Model, s Tally) []float64 {
	if !p.fitsClasses() {
		return g
	}
	share := 1.0
	if p.constraint.SharedExchange {
		share /= float64(len(substs))
	}
	prior := SubstPrior{Jumps: slices.Clone(p.substPrior.Jumps), Dwell: share * p.substPrior.Dwell}
	floats.Scale(share, prior.Jumps)
	var gradients []matrixGradient
	for k, group := range numberedGroups(classGroup, len(substs)) {
		if prior.Freqs = nil; p.constraint.freqOwner(k) == k {
			prior.Freqs = p.substPrior.Freqs
		}
		gradients = append(gradients, substGradient(substs[k], s.Subst(group, substs[k].Size()), prior))
	}
	return appendMatrixGradients(g, substs, p.constraint, gradients)
}

func (p *mixedParts) moveClasses(substs []*ctmc.Model, dx []float64) error {
	if !p.fitsClasses() {
		return nil
	}
	return moveMatrices(substs, p.constraint, dx)
}

func (l *mixtureLearner) Gradient(m *tkf.Mixture, s Tally) (g []float64, err error) {
	p := splitMixture(m)
	g = appendChoiceGradient(nil, p.weights, s.Counts(componentWeightsGroup, len(p.weights)), l.pseudocount)
	for k, group := range numberedGroups(componentGroup, len(p.rates)) {
		if g, err = l.appendRatesGradient(g, p.rates[k], s.TimeBins(group)); err != nil {
			return nil, err
		}
	}
	return l.appendClassesGradient(g, p.substs, s), nil
}

func (l *mixtureLearner) Move(m *tkf.Mixture, dx []float64) (*tkf.Mixture, error) {
	p := splitMixture(m)
	dx = moveChoice(p.weights, dx)
	for k, rates := range p.rates {
		p.rates[k], dx = moveRates(rates, dx)
	}
	if err := l.moveClasses(p.substs, dx); err != nil {
		return nil, err
	}
	return p.join()
}

func (l *mixDomLearner) Gradient(m *tkf.MixDom, s Tally) (g []float64, err error) {
	p := m.Params()
	counts := choiceCounts(p, s)
	eachChoice(&p, func(probs []float64) {
		g, counts = appendChoiceGradient(g, probs, counts, l.pseudocount), counts[len(probs):]
	})
	groups := append([]string{topGroup}, numberedGroups(domainGroup, len(p.Domains))...)
	eachRates(&p, func(rates tkf.Rates) tkf.Rates {
		if err == nil {
			g, err = l.appendRatesGradient(g, rates, s.TimeBins(groups[0]))
		}
		groups = groups[1:]
		return rates
	})
	return l.appendClassesGradient(g, p.Classes, s), err
}

func (l *mixDomLearner) Move(m *tkf.MixDom, dx []float64) (*tkf.MixDom, error) {
	p := m.Params()
	eachChoice(&p, func(probs []float64) { dx = moveChoice(probs, dx) })
	eachRates(&p, func(rates tkf.Rates) tkf.Rates {
		rates, dx = moveRates(rates, dx)
		return rates
	})
	if err := l.moveClasses(p.Classes, dx); err != nil {
		return nil, err
	}
	return tkf.NewMixDom(p)
}

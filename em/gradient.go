package em

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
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
	return bySubst.appendFree(g, subst, *l.opt.FitSubst), nil
}

func (l *pairLearner) Move(m *tkf.Model, dx []float64) (moved *tkf.Model, err error) {
	rates, dx := moveRates(m.Rates(), dx)
	subst := m.Subst()
	if l.opt.FitSubst != nil {
		if subst, _, err = moveMatrix(subst, *l.opt.FitSubst, dx); err != nil {
			return nil, err
		}
		if !l.opt.FixTimes {
			subst = subst.Normalized()
		}
	}
	return tkf.New(subst, rates)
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

// appendWeightsGradient differentiates Σ (counts+prior)·log weights by the
// logarithms of the weights before they are normalized.
func appendWeightsGradient(g, weights, counts []float64, prior float64) []float64 {
	first, total := len(g), 0.0
	for i, w := range weights {
		n := 0.0
		if w > 0 {
			n = counts[i] + prior
		}
		g, total = append(g, n), total+n
	}
	floats.AddScaled(g[first:], -total, weights)
	return g
}

func moveWeights(weights, dx []float64) (moved, rest []float64) {
	moved = make([]float64, len(weights))
	for i, w := range weights {
		moved[i] = w * math.Exp(dx[i])
	}
	floats.Scale(1/floats.Sum(moved), moved)
	return moved, dx[len(weights):]
}

// A matrixGradient holds derivatives by the logarithm of each exchangeability
// and frequency, as if all of them were free.
type matrixGradient struct{ exchange, freqs []float64 }

func substGradient(m *ctmc.Model, s ctmc.Stats, prior SubstPrior) matrixGradient {
	size, exchange := m.Size(), m.Exchange()
	g := matrixGradient{exchange: make([]float64, len(exchange)), freqs: slices.Clone(s.Start)}
	if prior.Freqs != nil {
		floats.Add(g.freqs, prior.Freqs)
	}
	pair := 0
	for i := range size {
		for j := i + 1; j < size; j++ {
			// Jumps seen, less those that the rates lead one to expect.
			toJ := s.Jumps[i*size+j] - s.Dwell[i]*exchange[pair]*m.Freq(j)
			toI := s.Jumps[j*size+i] - s.Dwell[j]*exchange[pair]*m.Freq(i)
			g.freqs[j] += toJ
			g.freqs[i] += toI
			g.exchange[pair] = toJ + toI - prior.Dwell*exchange[pair]
			if prior.Jumps != nil && exchange[pair] > 0 {
				g.exchange[pair] += prior.Jumps[pair]
			}
			pair++
		}
	}
	return g
}

// addRateGradient adds weight times the gradient of m's mean rate. It corrects
// for a Move that ends by bringing that rate back to 1.
func (g matrixGradient) addRateGradient(weight float64, m *ctmc.Model) {
	exchange, pair := m.Exchange(), 0
	for i := range m.Size() {
		for j := i + 1; j < m.Size(); j++ {
			flux := weight * 2 * m.Freq(i) * m.Freq(j) * exchange[pair]
			g.exchange[pair] += flux
			g.freqs[i] += flux
			g.freqs[j] += flux
			pair++
		}
	}
}

// appendFree appends the derivatives by the parameters that c leaves free.
func (g matrixGradient) appendFree(x []float64, m *ctmc.Model, c Constraint) []float64 {
	x = appendPooled(x, g.exchange, c.exchangeShifts(m.Alphabet()))
	return appendPooled(x, appendWeightsGradient(nil, m.Freqs(), g.freqs, 0), c.freqShifts(m.Alphabet()))
}

func moveMatrix(m *ctmc.Model, c Constraint, dx []float64) (moved *ctmc.Model, rest []float64, err error) {
	exchange := m.Exchange()
	logFactors, dx := spreadShifts(len(exchange), dx, c.exchangeShifts(m.Alphabet()))
	for pair, logFactor := range logFactors {
		exchange[pair] *= math.Exp(logFactor)
	}
	logFactors, dx = spreadShifts(m.Size(), dx, c.freqShifts(m.Alphabet()))
	freqs, _ := moveWeights(m.Freqs(), logFactors)
	moved, err = m.With(exchange, freqs)
	return moved, dx, err
}

// shifts lists for each free parameter the entries whose logarithm it shifts.
type shifts [][]int

// add lets parameter k shift an entry.
func (s *shifts) add(k, entry int) {
	for len(*s) <= k {
		*s = append(*s, nil)
	}
	(*s)[k] = append((*s)[k], entry)
}

func (c Constraint) exchangeShifts(a *seq.Alphabet) (s shifts) {
	for _, labels := range c.factors(a) {
		first := len(s)
		for pair, label := range labels {
			if label != heldPair {
				s.add(first+label, pair)
			}
		}
	}
	return s
}

func (c Constraint) freqShifts(a *seq.Alphabet) (s shifts) {
	for state := range a.Size() {
		switch c.Freqs {
		case FreeFreqs:
			s.add(state, state)
		case F1x4Freqs:
			for _, base := range a.Bases(seq.Symbol(state)) {
				s.add(int(base), state)
			}
		case F3x4Freqs:
			for position, base := range a.Bases(seq.Symbol(state)) {
				s.add(4*position+int(base), state)
			}
		}
	}
	return s
}

func appendPooled(g, byEntry []float64, s shifts) []float64 {
	for _, entries := range s {
		sum := 0.0
		for _, entry := range entries {
			sum += byEntry[entry]
		}
		g = append(g, sum)
	}
	return g
}

func spreadShifts(n int, dx []float64, s shifts) (byEntry, rest []float64) {
	byEntry = make([]float64, n)
	for k, entries := range s {
		for _, entry := range entries {
			byEntry[entry] += dx[k]
		}
	}
	return byEntry, dx[len(s):]
}

package em

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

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

// appendMatrixGradients appends the derivatives by the parameters that c leaves
// free among the models.
func appendMatrixGradients(g []float64, models []*ctmc.Model, c Constraint, gradients []matrixGradient) []float64 {
	var byExchange, byFreq []float64
	for k, m := range models {
		byExchange = append(byExchange, gradients[k].exchange...)
		byFreq = appendChoiceGradient(byFreq, m.Freqs(), gradients[k].freqs, 0)
	}
	a := models[0].Alphabet()
	return c.freqShifts(a, len(models)).appendPooled(c.exchangeShifts(a, len(models)).appendPooled(g, byExchange), byFreq)
}

// moveMatrices replaces each of the models.
func moveMatrices(models []*ctmc.Model, c Constraint, dx []float64) (err error) {
	var exchange, freqs []float64
	for _, m := range models {
		exchange, freqs = append(exchange, m.Exchange()...), append(freqs, m.Freqs()...)
	}
	a, pairs := models[0].Alphabet(), len(exchange)/len(models)
	c.freqShifts(a, len(models)).apply(freqs, c.exchangeShifts(a, len(models)).apply(exchange, dx))
	for k, m := range models {
		own := freqs[k*a.Size():][:a.Size()]
		floats.Scale(1/floats.Sum(own), own)
		if models[k], err = m.With(exchange[k*pairs:][:pairs], own); err != nil {
			return err
		}
	}
	return nil
}

// shifts lists for each free parameter the entries whose logarithm it shifts.
// The entries of several models are numbered one model after another.
type shifts [][]int

// add lets parameter k shift an entry.
func (s *shifts) add(k, entry int) {
	for len(*s) <= k {
		*s = append(*s, nil)
	}
	(*s)[k] = append((*s)[k], entry)
}

func (c Constraint) exchangeShifts(a *seq.Alphabet, models int) (s shifts) {
	for _, labels := range c.factors(a) {
		first := len(s)
		for k := range models {
			if !c.SharedExchange {
				first = len(s)
			}
			for pair, label := range labels {
				if label != heldPair {
					s.add(first+label, k*len(labels)+pair)
				}
			}
		}
	}
	if c.ClassRates {
		first, pairs := len(s), a.Size()*(a.Size()-1)/2
		for entry := range models * pairs {
			s.add(first+entry/pairs, entry)
		}
	}
	return s
}

func (c Constraint) freqShifts(a *seq.Alphabet, models int) (s shifts) {
	firsts := make([]int, models)
	for k := range firsts {
		firsts[k] = len(s)
		firsts[k] = firsts[c.freqOwner(k)]
		for state := range a.Size() {
			entry := k*a.Size() + state
			switch c.Freqs {
			case FreeFreqs:
				s.add(firsts[k]+state, entry)
			case F1x4Freqs:
				for _, base := range a.Bases(seq.Symbol(state)) {
					s.add(firsts[k]+int(base), entry)
				}
			case F3x4Freqs:
				for position, base := range a.Bases(seq.Symbol(state)) {
					s.add(firsts[k]+4*position+int(base), entry)
				}
			}
		}
	}
	return s
}

// freqOwner returns the first model that shares the frequencies of model k.
func (c Constraint) freqOwner(k int) int {
	if k >= len(c.FreqBlocks) {
		return k
	}
	return slices.Index(c.FreqBlocks, c.FreqBlocks[k])
}

func (s shifts) appendPooled(g, byEntry []float64) []float64 {
	for _, entries := range s {
		sum := 0.0
		for _, entry := range entries {
			sum += byEntry[entry]
		}
		g = append(g, sum)
	}
	return g
}

// apply shifts values by the front of dx.
func (s shifts) apply(values, dx []float64) (rest []float64) {
	for k, entries := range s {
		factor := math.Exp(dx[k])
		for _, entry := range entries {
			values[entry] *= factor
		}
	}
	return dx[len(s):]
}

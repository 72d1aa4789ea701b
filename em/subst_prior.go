package em

import (
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
)

// SubstPrior is a prior on a substitution model, as pseudocounts that are all at
// least 0. It adds
//
//	Σ Freqs_i·ln π_i + Σ (Jumps_ij·ln S_ij - Dwell·S_ij)
//
// to the objective: a Dirichlet(Freqs+1) density on π and a Gamma(Jumps_ij+1,
// Dwell) on each exchangeability. The zero value gives maximum likelihood.
type SubstPrior struct {
	Freqs []float64 // for each state, or nil
	Jumps []float64 // for each pair of states, in the order of [ctmc.Model.Exchange], or nil
	Dwell float64
}

// PriorAround returns the prior whose mode is m. It counts for as much as
// freqWeight observed residues and, for each pair of states, the jumps expected
// in an exposure of exchangeWeight.
func PriorAround(m *ctmc.Model, freqWeight, exchangeWeight float64) SubstPrior {
	p := SubstPrior{Freqs: m.Freqs(), Jumps: m.Exchange(), Dwell: exchangeWeight}
	floats.Scale(freqWeight, p.Freqs)
	floats.Scale(exchangeWeight, p.Jumps)
	return p
}

// ScalePrior returns the prior that adds jumps·ln σ - dwell·σ, and a constant, to
// the objective of a model that has σ times the exchangeabilities of m. Use it
// with [ScaledExchange]. Its mode is σ = jumps/dwell.
func ScalePrior(m *ctmc.Model, jumps, dwell float64) SubstPrior {
	shape := m.Exchange()
	sum := floats.Sum(shape)
	floats.Scale(jumps/sum, shape)
	return SubstPrior{Jumps: shape, Dwell: dwell / sum}
}

func (p SubstPrior) check(states int) error {
	err := checkSubstCounts("prior's dwell times", []float64{p.Dwell}, 1)
	if p.Freqs != nil {
		err = errors.Join(err, checkSubstCounts("prior's frequency counts", p.Freqs, states))
	}
	if p.Jumps != nil {
		err = errors.Join(err, checkSubstCounts("prior's jump counts", p.Jumps, states*(states-1)/2))
	}
	return err
}

// logDensity leaves out the parameters that the model's form holds at 0, such as
// the exchangeabilities of codons that differ in two bases.
func (p SubstPrior) logDensity(m *ctmc.Model) float64 {
	sum := 0.0
	for i, count := range p.Freqs {
		if m.Freq(i) > 0 {
			sum += countTimesLog(count, m.Freq(i))
		}
	}
	for pair, s := range m.Exchange() {
		if p.Jumps != nil && s > 0 {
			sum += countTimesLog(p.Jumps[pair], s)
		}
		sum -= p.Dwell * s
	}
	return sum
}

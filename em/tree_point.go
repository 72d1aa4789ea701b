package em

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
)

// A treePoint is a vector of parameters with the model that it stands for.
type treePoint struct {
	x []float64

	matrix  *ctmc.Model
	mixture *ctmc.Mixture // class k·numRates+r has matrix k and rate r

	// The classes that vary, with a mean rate of 1 among themselves. An
	// invariant class follows them, and speeds them up to keep the mean.
	rates, weights []float64
	invariant      float64
	numRates       int
}

func (f *family) point(x []float64) (*treePoint, error) {
	p := &treePoint{x: x, rates: []float64{1}, weights: []float64{1}}
	matrices, err := f.setMatrices(p)
	if err != nil {
		return nil, err
	}
	switch {
	case f.spec.gamma > 0:
		if p.rates, err = f.gammaRates(x[f.variance.from]); err != nil {
			return nil, err
		}
		p.weights = equalShares(f.spec.gamma)
	case f.spec.freeRates > 0:
		p.rates, p.weights = slices.Clone(f.rates.of(x)), slices.Clone(f.rateWeights.of(x))
		normalize(p.weights)
		floats.Scale(1/floats.Dot(p.rates, p.weights), p.rates)
	}
	if f.spec.invariant {
		p.invariant = x[f.invariant.from]
	}
	rates, weights := f.allRates(p)
	if p.mixture, p.numRates = matrices, len(rates); p.numRates > 1 {
		p.mixture, err = matrices.WithRates(rates, weights)
	}
	return p, err
}

func (f *family) gammaRates(variance float64) ([]float64, error) {
	return ctmc.GammaRates(min(max(1/variance, ctmc.MinGammaShape), ctmc.MaxGammaShape), f.spec.gamma)
}

// allRates returns the rate classes with the invariant one included.
func (f *family) allRates(p *treePoint) (rates, weights []float64) {
	rates, weights = slices.Clone(p.rates), slices.Clone(p.weights)
	if f.spec.invariant {
		floats.Scale(1/(1-p.invariant), rates)
		floats.Scale(1-p.invariant, weights)
		rates, weights = append(rates, 0), append(weights, p.invariant)
	}
	return rates, weights
}

// setMatrices sets p.matrix and returns the classes of p without its rates.
func (f *family) setMatrices(p *treePoint) (matrices *ctmc.Mixture, err error) {
	if p.matrix, matrices = f.base, f.fixedMatrices; matrices == nil {
		if p.matrix, err = f.matrix(p.x); err != nil {
			return nil, err
		}
		if matrices, err = f.matricesOf(p.matrix); err != nil {
			return nil, err
		}
	}
	if f.profileWeights.len() == 0 {
		return matrices, nil
	}
	classes := matrices.Classes()
	for k, weight := range f.profileWeights.of(p.x) {
		classes[k].Weight = weight
	}
	return ctmc.NewMixture(classes...)
}

func (f *family) matrix(x []float64) (*ctmc.Model, error) {
	freqs := f.base.Freqs()
	if f.freqs.len() > 0 {
		setProducts(freqs, f.freqFactors, f.freqs.of(x))
		normalize(freqs)
	}
	if values := f.exchange.of(x); f.spec.exchange == CodonExchange {
		return ctmc.GY94(f.spec.Alphabet(), values[0], values[1], freqs)
	}
	exchange := f.base.Exchange()
	if f.exchange.len() > 0 {
		setProducts(exchange, f.exchangeFactors, f.exchange.of(x))
	}
	m, err := f.base.With(exchange, freqs)
	if err != nil {
		return nil, err
	}
	return m.Normalized(), nil
}

func setProducts(dst []float64, factors [][]int, values []float64) {
	for i := range dst {
		dst[i] = 1
	}
	for factor, members := range factors {
		for _, i := range members {
			dst[i] *= values[factor]
		}
	}
}

// addOverFactors adds to each factor the terms of its members.
func addOverFactors(dst []float64, factors [][]int, terms []float64) {
	for factor, members := range factors {
		for _, i := range members {
			dst[factor] += terms[i]
		}
	}
}

// classTotals sums the statistics of a mixture over its matrices and its rates.
type classTotals struct {
	byMatrix []ctmc.Stats
	// By rate class: sites, substitutions, and the substitutions that the
	// matrices would make in the time spent.
	sites, jumps, exposure []float64
}

// totals takes the exposures under the matrices of p, which need not be the
// point that s came from.
func (p *treePoint) totals(s *ctmc.TreeStats) classTotals {
	n := p.matrix.Size()
	t := classTotals{sites: make([]float64, p.numRates), jumps: make([]float64, p.numRates), exposure: make([]float64, p.numRates)}
	var rates []float64
	for class, stats := range s.Classes {
		r := class % p.numRates
		if r == 0 {
			t.byMatrix, rates = append(t.byMatrix, ctmc.NewStats(n)), p.mixture.Class(class).Model.Rates()
		}
		t.byMatrix[class/p.numRates].Add(stats)
		t.sites[r] += floats.Sum(stats.Start)
		t.jumps[r] += floats.Sum(stats.Jumps)
		for i, dwell := range stats.Dwell {
			t.exposure[r] -= dwell * rates[i*n+i]
		}
	}
	return t
}

// derivatives returns the gradient of the log-likelihood in the logarithm of each
// parameter, and about how many events the model expects each to account for,
// which is its information if the histories were known.
func (f *family) derivatives(p *treePoint, s *ctmc.TreeStats) (gradient, events []float64, err error) {
	gradient, events = make([]float64, len(p.x)), make([]float64, len(p.x))
	t := p.totals(s)
	sites, jumps := floats.Sum(t.sites), floats.Sum(t.jumps)

	if f.fixedMatrices == nil {
		for k, stats := range t.byMatrix {
			f.addMatrixDerivatives(gradient, events, p.mixture.Class(k*p.numRates).Model, stats)
		}
	}
	if f.spec.exchange == CodonExchange && jumps > 0 {
		// The fixed mean rate leaves only a factor's share of the events to see.
		for i := f.exchange.from; i < f.exchange.to; i++ {
			events[i] *= max(1-events[i]/floats.Sum(t.exposure), 1e-3)
		}
	}
	weights := f.profileWeights.of(p.x)
	for k, weight := range weights {
		i := f.profileWeights.from + k
		events[i] = sites * weight / floats.Sum(weights)
		gradient[i] = floats.Sum(t.byMatrix[k].Start) - events[i]
	}

	copy(f.lengths.of(events), s.Exposures(p.mixture))
	floats.SubTo(f.lengths.of(gradient), s.Substitutions, f.lengths.of(events))
	return gradient, events, f.setRateDerivatives(gradient, events, p, t)
}

func (f *family) addMatrixDerivatives(gradient, events []float64, m *ctmc.Model, s ctmc.Stats) {
	g := s.NormalizedGradient(m)
	addOverFactors(f.exchange.of(gradient), f.exchangeFactors, g.LogExchange)
	addOverFactors(f.freqs.of(gradient), f.freqFactors, g.LogitFreqs)

	byPair, byState := m.Exchange(), m.Freqs()
	floats.Scale(floats.Sum(s.Start)+floats.Sum(s.Jumps), byState)
	pair := 0
	for i := range m.Size() {
		for j := i + 1; j < m.Size(); j++ {
			byPair[pair] *= s.Dwell[i]*m.Freq(j) + s.Dwell[j]*m.Freq(i)
			pair++
		}
	}
	addOverFactors(f.exchange.of(events), f.exchangeFactors, byPair)
	addOverFactors(f.freqs.of(events), f.freqFactors, byState)
}

func (f *family) setRateDerivatives(gradient, events []float64, p *treePoint, t classTotals) error {
	n := len(p.rates)
	byLogRate := floats.SubTo(make([]float64, n), t.jumps[:n], t.exposure[:n])
	// What speeds up one class slows all, since the mean rate stays 1.
	overall, varying, sites := floats.Sum(byLogRate), floats.Sum(t.sites[:n]), floats.Sum(t.sites)
	for r := range f.rates.len() {
		rate, weight := f.rates.from+r, f.rateWeights.from+r
		events[rate], events[weight] = t.exposure[r], varying*p.weights[r]
		gradient[rate] = byLogRate[r] - overall*p.weights[r]*p.rates[r]
		gradient[weight] = t.sites[r] - events[weight] - overall*p.weights[r]*(p.rates[r]-1)
	}
	if i := f.invariant.from; f.spec.invariant {
		odds := p.invariant / (1 - p.invariant)
		gradient[i], events[i] = t.sites[n]+odds*(overall-varying), sites*odds
	}
	if i := f.variance.from; f.spec.gamma > 0 {
		// The rates of the slices have no derivative in closed form.
		const step = 1e-5
		v := p.x[i]
		low, high := max(v*(1-step), 1/ctmc.MaxGammaShape), min(v*(1+step), 1/ctmc.MinGammaShape)
		before, err := f.gammaRates(low)
		if err != nil {
			return err
		}
		after, err := f.gammaRates(high)
		if err != nil {
			return err
		}
		for r, g := range byLogRate {
			gradient[i] += g / p.rates[r] * (after[r] - before[r]) / (high - low) * v
		}
		// Each site says a little about the variance, however many events it has.
		events[i] = min(sites, floats.Sum(t.jumps)) / 4 * v / (v + 0.1)
	}
	return nil
}

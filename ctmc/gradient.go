package ctmc

import "gonum.org/v1/gonum/floats"

// Gradient holds derivatives of a log-likelihood in the parameters of a [Model].
type Gradient struct {
	LogExchange []float64 // in ln S_ij, in the order of [Model.Exchange]
	LogitFreqs  []float64 // in x, where π = softmax(x), at fixed S
	LogRate     float64   // in the logarithm of a factor on every rate
}

// Gradient returns the exact gradient of the log-likelihood of the data, where
// s holds the expected statistics of those data under m. By Fisher's identity
// it equals the gradient for histories that have these statistics.
func (s Stats) Gradient(m *Model) Gradient {
	n := m.size
	g := Gradient{LogExchange: make([]float64, 0, numPairs(n)), LogitFreqs: make([]float64, n)}
	copy(g.LogitFreqs, s.Start)
	for i := range n {
		for j := i + 1; j < n; j++ {
			toJ := s.Jumps[i*n+j] - s.Dwell[i]*m.rates[i*n+j]
			toI := s.Jumps[j*n+i] - s.Dwell[j]*m.rates[j*n+i]
			g.LogExchange = append(g.LogExchange, toI+toJ)
			g.LogitFreqs[i] += toI
			g.LogitFreqs[j] += toJ
		}
	}
	g.LogRate = floats.Sum(g.LogExchange)
	floats.AddScaled(g.LogitFreqs, -floats.Sum(g.LogitFreqs), m.freqs)
	return g
}

// NormalizedGradient is like [Stats.Gradient] for a model that is rescaled to
// keep its mean rate whenever a parameter moves, as the named models are.
func (s Stats) NormalizedGradient(m *Model) Gradient {
	g, n := s.Gradient(m), m.size
	if m.meanRate == 0 {
		return g
	}
	pull, pair := 2*g.LogRate/m.meanRate, 0
	for i, f := range m.freqs {
		g.LogitFreqs[i] += pull * f * (m.rates[i*n+i] + m.meanRate)
		for j := i + 1; j < n; j++ {
			g.LogExchange[pair] -= pull * f * m.rates[i*n+j]
			pair++
		}
	}
	return g
}

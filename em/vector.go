package em

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/tkf"
)

// These functions write parameters on an unbounded scale for an [Accelerator],
// and cut them off the front of such a vector again.

func appendRates(x []float64, r tkf.Rates) []float64 {
	return append(x, math.Log(r.Mu), math.Log(r.Lambda/(r.Mu-r.Lambda)), math.Log(r.R/(1-r.R)))
}

func cutRates(x []float64, like tkf.Rates) (r tkf.Rates, rest []float64) {
	r = boundRates(math.Exp(x[0]), 1/(1+math.Exp(x[1])), 1/(1+math.Exp(-x[2])))
	if like.R == 0 {
		r.R = 0
	}
	return r, x[3:]
}

// appendMatrix uses the logarithms of all entries. Every [Constraint] is linear
// in those, so an extrapolated model still obeys it.
func appendMatrix(x []float64, m *ctmc.Model) []float64 {
	for _, v := range append(m.Exchange(), m.Freqs()...) {
		x = append(x, math.Log(v))
	}
	return x
}

func cutMatrix(x []float64, like *ctmc.Model) (m *ctmc.Model, rest []float64, err error) {
	size := like.Size()
	values := make([]float64, size*(size+1)/2)
	for k := range values {
		values[k] = math.Exp(x[k])
	}
	exchange, freqs := values[:len(values)-size], values[len(values)-size:]
	floats.Scale(1/floats.Sum(freqs), freqs)
	m, err = like.With(exchange, freqs)
	return m, x[len(values):], err
}

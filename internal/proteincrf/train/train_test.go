package main

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestGradient(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	examples := []*example{{}, {}}
	for column := range 60 {
		for _, e := range examples {
			if rng.Float64() < 0.85 {
				e.letters, e.columns = append(e.letters, rng.Int32N(letters)), append(e.columns, column)
				if column < 3 || column > 55 || column%10 == 0 {
					e.columns[len(e.columns)-1] = -1
				}
			}
		}
	}
	var l lattice
	p := start(rng)
	weights, slopes := p.weights(), l.gradient(p, examples).weights()
	for k := 0; k < len(weights); k += 1 + k/8 {
		at := func(shift float64) float64 {
			defer func(old float64) { *weights[k].value = old }(*weights[k].value)
			*weights[k].value += shift
			l.model, l.slope = p.model(), &new(parameters).Model
			logProb, matches := l.batch(examples)
			if logProb >= 0 || matches == 0 {
				t.Fatalf("%d matches have log probability %g", matches, logProb)
			}
			return logProb
		}
		// The odds are good to five digits, which rules out a smaller step.
		const h = 0.005
		if got, want := *slopes[k].value, (at(h)-at(-h))/(2*h); math.Abs(got-want) > 0.01*(1+math.Abs(want)) {
			t.Errorf("weight %d has slope %g, want %g", k, got, want)
		}
	}
}

package ctmc

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/dense"
)

// extraTerms is how far the series runs past the jumps that the most distant
// states need. With at most half an event expected, the rest is below rounding.
const extraTerms = 15

// series evaluates the chain by uniformization (Jensen 1953): events happen at
// one rate in every state, and each applies the stochastic matrix B = I + Q/rate,
// so that P(t) = Σ Poisson(k; rate·t)·Bᵏ. No term is negative, which makes even
// the smallest entries accurate. It is several times slower than the spectrum.
type series struct {
	size   int
	rate   float64
	powers [][]float64 // B⁰, B¹, ...
}

func newSeries(m *Model) *series {
	n := m.size
	diameter := 0
	for i := range n {
		_, farthest := m.reachable(i)
		diameter = max(diameter, farthest)
	}
	s := &series{size: n, rate: m.maxRate, powers: make([][]float64, diameter+extraTerms+1)}
	for k := range s.powers {
		power := make([]float64, n*n)
		switch k {
		case 0:
			dense.Identity(power, n)
		case 1:
			for i, q := range m.rates {
				power[i] = s.powers[0][i] + q/s.rate
			}
		default:
			dense.Mul(power, s.powers[k-1], s.powers[1], n, n, n)
		}
		s.powers[k] = power
	}
	return s
}

// split halves t until at most half an event is expected.
func (s *series) split(t float64) (events float64, halvings int) {
	_, exponent := math.Frexp(s.rate * t)
	halvings = max(exponent+1, 0)
	return math.Ldexp(s.rate*t, -halvings), halvings
}

// sum sets p to P over a time in which the given number of events is expected.
func (s *series) sum(p []float64, events float64) {
	clear(p)
	poisson := math.Exp(-events)
	for k, power := range s.powers {
		floats.AddScaled(p, poisson, power)
		poisson *= events / float64(k+1)
	}
}

// double turns P(t) into P(2t). Squaring doubles the error of a row's sum, so
// it rescales the rows.
func (s *series) double(p, scratch []float64) {
	n := s.size
	dense.Mul(scratch, p, p, n, n, n)
	for i := range n {
		row := scratch[i*n:][:n]
		floats.ScaleTo(p[i*n:][:n], 1/floats.Sum(row), row)
	}
}

// transition sets p to P(t).
func (s *series) transition(p []float64, t float64) {
	events, halvings := s.split(t)
	s.sum(p, events)
	if halvings > 0 {
		var scratch [maxStates * maxStates]float64
		for range halvings {
			s.double(p, scratch[:len(p)])
		}
	}
}

// convolve sets dst to the integral of P(u)·x·P(t-u) over u from 0 to t, and
// overwrites the three matrices of scratch.
func (s *series) convolve(dst, x []float64, t float64, scratch [3][]float64) {
	n := s.size
	events, halvings := s.split(t)
	term, before, after := scratch[0], scratch[1], scratch[2]

	// Term k is the sum of Bⁱ·x·Bʲ over i + j = k.
	copy(term, x)
	weight := math.Exp(-events) * events / s.rate
	floats.ScaleTo(dst, weight, term)
	for k := 1; k < len(s.powers); k++ {
		dense.Mul(before, s.powers[1], term, n, n, n)
		dense.Mul(after, x, s.powers[k], n, n, n)
		floats.AddTo(term, before, after)
		weight *= events / float64(k+1)
		floats.AddScaled(dst, weight, term)
	}

	p := term
	s.sum(p, events)
	for range halvings {
		dense.Mul(before, p, dst, n, n, n)
		dense.Mul(after, dst, p, n, n, n)
		floats.AddTo(dst, before, after)
		s.double(p, before)
	}
}

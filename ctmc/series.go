package ctmc

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/dense"
)

const (
	// maxEvents is the most events expected in one piece of the series.
	maxEvents = 2
	// extraTerms is how far the series runs past the jumps that the most distant
	// states need. At maxEvents the rest is below rounding.
	extraTerms = 24
	// negligibleTerm ends the series early on short branches. It is far below
	// rounding because the direct path between two states may be very slow.
	negligibleTerm = 1e-30
)

// series evaluates the chain by uniformization (Jensen 1953): events happen at
// one rate in every state, and each applies the stochastic matrix B = I + Q/rate,
// so that P(t) = Σ Poisson(k; rate·t)·Bᵏ. No term is negative, which makes even
// the smallest entries accurate.
// Its cost grows with the logarithm of t.
type series struct {
	size     int
	rate     float64
	terms    int
	diameter int       // the jumps between the most distant states
	powers   []float64 // B⁰, B¹, ..., one after another
}

func (s *series) power(k int) []float64 { return s.powers[k*s.size*s.size:][:s.size*s.size] }

func newSeries(m *Model) *series {
	n := m.size
	diameter := 0
	for i := range n {
		_, farthest := m.reachable(i)
		diameter = max(diameter, farthest)
	}
	s := &series{size: n, rate: m.maxRate, diameter: diameter, terms: diameter + extraTerms + 1}
	s.powers = make([]float64, s.terms*n*n)
	dense.Identity(s.power(0), n)
	step := s.power(1)
	for i, identity := range s.power(0) {
		step[i] = identity + m.rates[i]/s.rate
	}
	for k := 2; k < s.terms; k++ {
		dense.Mul(s.power(k), s.power(k-1), step, n, n, n)
	}
	return s
}

// split halves t until fewer than maxEvents are expected.
func (s *series) split(t float64) (events float64, halvings int) {
	_, exponent := math.Frexp(s.rate * t / maxEvents)
	halvings = max(exponent, 0)
	return math.Ldexp(s.rate*t, -halvings), halvings
}

// poisson returns the probabilities of the numbers of events that matter.
func (s *series) poisson(buffer *[maxStates + extraTerms]float64, events float64) []float64 {
	buffer[0] = math.Exp(-events)
	for k := 1; k < s.terms; k++ {
		buffer[k] = buffer[k-1] * events / float64(k)
		if k > s.diameter && buffer[k] <= negligibleTerm*buffer[s.diameter] {
			return buffer[:k]
		}
	}
	return buffer[:s.terms]
}

// sum sets p to the sum of the powers with the given weights.
func (s *series) sum(p, weights []float64) {
	dense.Mul(p, weights, s.powers, 1, len(weights), s.size*s.size)
}

// double turns P(t) into P(2t). Squaring doubles the error of a row's sum, so
// it rescales the rows.
func (s *series) double(p, scratch []float64) {
	n := s.size
	dense.Mul(scratch, p, p, n, n, n)
	for i := range n {
		// The functions of package floats would move the caller's arrays to the heap.
		row, out, sum := scratch[i*n:][:n], p[i*n:][:n], 0.0
		for _, v := range row {
			sum += v
		}
		scale := 1 / sum
		for j, v := range row {
			out[j] = v * scale
		}
	}
}

// transition sets p to P(t).
func (s *series) transition(p []float64, t float64) {
	events, halvings := s.split(t)
	var buffer [maxStates + extraTerms]float64
	s.sum(p, s.poisson(&buffer, events))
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

	var buffer [maxStates + extraTerms]float64
	poisson := s.poisson(&buffer, events)
	piece := math.Ldexp(t, -halvings)

	// Term k is the sum of Bⁱ·x·Bʲ over i + j = k.
	copy(term, x)
	floats.ScaleTo(dst, piece*poisson[0], term)
	for k := 1; k < len(poisson); k++ {
		dense.Mul(before, s.power(1), term, n, n, n)
		dense.Mul(after, x, s.power(k), n, n, n)
		floats.AddTo(term, before, after)
		floats.AddScaled(dst, piece*poisson[k]/float64(k+1), term)
	}

	p := term
	s.sum(p, poisson)
	for range halvings {
		dense.Mul(before, p, dst, n, n, n)
		dense.Mul(after, dst, p, n, n, n)
		floats.AddTo(dst, before, after)
		s.double(p, before)
	}
}

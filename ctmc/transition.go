package ctmc

import (
	"math"

	"github.com/ramus-phylo/ramus/internal/dense"
)

// Transition returns P(t) = exp(Qt), whose entry [i*Size()+j] is the probability
// of being in state j a time t after being in state i. It fills dst, which must
// hold Size()² values, or allocates if dst is nil.
//
// P(0) is exactly the identity. Every entry has about 8 or more good digits,
// however small it is, as for a codon that changes at all three positions on a
// very short branch. Like the functions of package math, Transition gives NaN
// outside its domain, t ≥ 0.
func (m *Model) Transition(dst []float64, t float64) []float64 {
	if dst == nil {
		dst = make([]float64, m.size*m.size)
	}
	dst = dst[:m.size*m.size]
	var change [maxStates]float64
	m.transition(dst, change[:m.size], t)
	return dst
}

// Derivatives fills p, dp and d2p with P(t), dP/dt and d²P/dt². Each must hold
// Size()² values. As in [Model.Transition], they are NaN unless t ≥ 0.
func (m *Model) Derivatives(p, dp, d2p []float64, t float64) {
	n := m.size
	var scratch [maxStates]float64
	weights := scratch[:n]
	if !m.transition(p[:n*n], weights, t) {
		dense.Mul(dp, p, m.rates, n, n, n)
		dense.Mul(d2p, dp, m.rates, n, n, n)
		return
	}
	s := m.spectrum()
	for k, v := range s.values {
		decay := 1 + weights[k]
		if decay < 1e-3 { // the sum has lost digits
			decay = math.Exp(v * min(t, maxValue))
		}
		weights[k] = v * decay
	}
	dense.MulDiag(dp, s.left, weights, s.right, n)
	for k, v := range s.values {
		weights[k] *= v
	}
	dense.MulDiag(d2p, s.left, weights, s.right, n)
}

// transition fills p with P(t) and reports whether it came from the spectrum,
// in which case change holds exp(value·t) - 1 for each eigenvalue.
func (m *Model) transition(p, change []float64, t float64) bool {
	n := m.size
	if !(t >= 0) {
		for i := range p {
			p[i] = math.NaN()
		}
		return false
	}
	t = min(t, maxValue)
	if t*m.maxRate == 0 {
		dense.Identity(p, n)
		return false
	}
	if !m.noSmallEntries && t*m.maxRate < maxEvents {
		m.series().transition(p, t) // in one piece it costs no more than the spectrum
		return false
	}
	// Leaving the identity out of the product keeps its errors proportional to t.
	s := m.spectrum()
	for k, v := range s.values {
		change[k] = math.Expm1(v * t)
	}
	dense.MulDiag(p, s.left, change, s.right, n)
	for i := range n {
		p[i*n+i]++
	}
	if m.noSmallEntries {
		return true
	}
	for i, noise := range s.noise {
		if p[i] < smallEntry*noise {
			m.series().transition(p, t)
			return false
		}
	}
	return true
}

package ctmc

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/ramus-phylo/ramus/internal/dense"
)

// smallEntry is the size, against the scale of the rounding errors, below which
// an entry of P(t) from the spectrum may have fewer than 8 good digits.
const smallEntry = 1e-7

// spectrum is the decomposition Q = left·diag(values)·right, with right·left = I.
type spectrum struct {
	values        []float64 // none is positive
	left, right   []float64
	leftT, rightT []float64

	// noise is √(π_j/π_i), by which entry ij of a product magnifies the
	// eigenvectors' rounding errors. It is 0 where j cannot be reached from i.
	noise []float64
}

// decompose treats each set of connected states on its own, so that impossible
// changes have probability exactly 0.
func decompose(m *Model) *spectrum {
	n := m.size
	matrix := func() []float64 { return make([]float64, n*n) }
	s := &spectrum{
		values: make([]float64, n),
		left:   matrix(), right: matrix(), leftT: matrix(), rightT: matrix(), noise: matrix(),
	}
	done := make([]bool, n)
	for first := range n {
		if done[first] {
			continue
		}
		states, _ := m.reachable(first)
		slices.Sort(states)
		s.addBlock(m, states)
		for _, i := range states {
			done[i] = true
		}
	}
	dense.Transpose(s.leftT, s.left, n)
	dense.Transpose(s.rightT, s.right, n)
	return s
}

// addBlock fills in the eigenvectors of a set of connected states, under the
// indices of those states.
func (s *spectrum) addBlock(m *Model, states []int) {
	n, size := m.size, len(states)
	if size == 1 {
		ii := states[0] * (n + 1)
		s.left[ii], s.right[ii], s.noise[ii] = 1, 1, 1
		return
	}
	root := make([]float64, size)
	for a, i := range states {
		root[a] = math.Sqrt(m.freqs[i])
	}
	symmetric := mat.NewSymDense(size, nil)
	for a, i := range states {
		for b, j := range states {
			s.noise[i*n+j] = root[b] / root[a]
			if a <= b {
				symmetric.SetSym(a, b, m.rates[i*n+j]/s.noise[i*n+j])
			}
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(symmetric, true) {
		panic("ctmc: the QR iteration failed on a finite symmetric matrix")
	}
	values, vectors := eigen.RawValues(), eigen.RawQ()
	for b, k := range states {
		s.values[k] = min(values[b], 0)
		for a, i := range states {
			v := vectors.At(a, b)
			s.left[i*n+k], s.right[k*n+i] = v/root[a], v*root[a]
		}
	}
	s.values[states[size-1]] = 0 // the equilibrium, which rounding must not let decay
}

// reachable returns the states that can be reached from a state, itself
// included, and the number of jumps that the farthest needs.
func (m *Model) reachable(from int) (states []int, farthest int) {
	n := m.size
	var jumps [maxStates]int
	states = []int{from}
	for next := 0; next < len(states); next++ {
		i := states[next]
		for j := range n {
			if j != from && jumps[j] == 0 && m.rates[i*n+j]+m.rates[j*n+i] > 0 {
				jumps[j] = jumps[i] + 1
				farthest = jumps[j]
				states = append(states, j)
			}
		}
	}
	return states, farthest
}

// Eigen returns the decomposition Q = left·diag(values)·right, in which right is
// the inverse of left. The eigenvalues are in no particular order. None is
// positive, and that of the equilibrium is exactly 0.
func (m *Model) Eigen() (values, left, right []float64) {
	s := m.spectrum()
	return slices.Clone(s.values), slices.Clone(s.left), slices.Clone(s.right)
}

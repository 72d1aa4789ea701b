package ctmc

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/dense"
	"github.com/ramus-phylo/ramus/seq"
)

// ErrImpossible is wrapped by errors about data that have probability 0 under
// the model.
var ErrImpossible = errors.New("impossible under the model")

// maxMagnification is how far dividing counts by their probabilities may
// magnify the spectrum's rounding errors before the series takes over.
const maxMagnification = 1e6

// Bridge adds up the expected statistics of substitution histories whose two
// ends are known (Holmes and Rubin 2002; Hobolth and Jensen 2011). Given state
// a at time 0 and b at time t,
//
//	E[Dwell_i] = I_ii/P_ab,  E[Jumps_ij] = Q_ij·I_ij/P_ab,  I_ij = ∫ P_ai(u)·P_jb(t-u) du.
//
// A whole matrix of end states costs three small matrix products.
//
// A Bridge is one worker's scratch memory, and is not safe for concurrent use.
type Bridge struct {
	model *Model
	start []float64
	// The sum of I_ij/P_ab over all counts has two parts: most of it is kept in
	// the basis of the eigenvectors, and what the series gave is kept as it is.
	spectral, direct []float64
	ratios, product  []float64
	scratch          [3][]float64
}

// NewBridge returns an empty accumulator for a model.
func NewBridge(m *Model) *Bridge {
	matrix := func() []float64 { return make([]float64, m.size*m.size) }
	return &Bridge{
		model: m, start: make([]float64, m.size),
		spectral: matrix(), direct: matrix(), ratios: matrix(), product: matrix(),
		scratch: [3][]float64{matrix(), matrix(), matrix()},
	}
}

// Add adds counts[a*size+b] histories that start in a and are in b a time t
// later. The counts may be fractional. Each history counts toward Start too; to
// condition on the first state instead, clear Start afterwards.
//
// Add does not allocate, and adds nothing if it returns an error.
func (b *Bridge) Add(counts []float64, t float64) error {
	m, n := b.model, b.model.size
	if len(counts) != n*n {
		return fmt.Errorf("ctmc: got %d counts, want %d×%d", len(counts), n, n)
	}
	if !inRange(t) {
		return fmt.Errorf("ctmc: time is %g, want 0 to %g", t, maxValue)
	}
	m.Transition(b.ratios, t)
	var starts [maxStates]float64
	total := 0.0
	for i := range n {
		row, sum := b.ratios[i*n:][:n], 0.0
		for j, c := range counts[i*n:][:n] {
			ratio := c / row[j]
			if !(ratio >= 0 && ratio <= maxValue*maxValue) {
				if c != 0 {
					return m.countError(i, j, c, t)
				}
				ratio = 0
			}
			row[j] = ratio
			sum += c
		}
		if sum > 0 && m.freqs[i] == 0 {
			return fmt.Errorf("ctmc: %s has frequency 0: %w", m.letters(i), ErrImpossible)
		}
		starts[i] = sum
		total += sum
	}
	for i := range b.start {
		b.start[i] += starts[i]
	}
	b.AddRatios(b.ratios, total, t)
	return nil
}

func (m *Model) countError(from, to int, count, t float64) error {
	if !inRange(count) {
		return fmt.Errorf("ctmc: the count of %s to %s is %g, want 0 to %g", m.letters(from), m.letters(to), count, maxValue)
	}
	return fmt.Errorf("ctmc: a change from %s to %s in time %g is %w", m.letters(from), m.letters(to), t, ErrImpossible)
}

// AddRatios is [Bridge.Add] for callers who have the ratios count/P_ab(t), as
// pruning and Forward-Backward algorithms do before multiplying by P. These are
// also the derivatives of the log-likelihood in P_ab. Total is the sum of the
// counts, and only decides how much precision is needed.
//
// AddRatios does not check the ratios and adds nothing to Start. A time that Add
// would refuse makes the statistics NaN.
func (b *Bridge) AddRatios(ratios []float64, total, t float64) {
	m, n := b.model, b.model.size
	if t == 0 {
		return
	}
	if !inRange(t) {
		floats.AddConst(math.NaN(), b.direct)
		return
	}
	s := m.spectrum()
	if m.maxRate > 0 && floats.Dot(ratios[:n*n], s.noise) > maxMagnification*total {
		b.addSeries(ratios, t)
		return
	}
	dense.Mul(b.scratch[0], s.leftT, ratios, n, n, n)
	dense.Mul(b.product, b.scratch[0], s.rightT, n, n, n)
	dense.AddExpIntegral(b.spectral, b.product, s.values, t)
}

func (b *Bridge) addSeries(ratios []float64, t float64) {
	n := b.model.size
	dense.Transpose(b.product, ratios, n)
	integral := b.ratios // the argument is no longer needed, should it be this slice
	b.model.series().convolve(integral, b.product, t, b.scratch)
	dense.Transpose(b.product, integral, n)
	floats.Add(b.direct, b.product)
}

// AddTo adds the statistics gathered so far to s, which must have the model's
// size. It leaves them in b.
func (b *Bridge) AddTo(s *Stats) {
	m, n := b.model, b.model.size
	eigen := m.spectrum()
	dense.Mul(b.scratch[0], eigen.rightT, b.spectral, n, n, n)
	dense.Mul(b.product, b.scratch[0], eigen.leftT, n, n, n)
	floats.Add(s.Start, b.start)
	for i := range n {
		for j := range n {
			ij := i*n + j
			integral := max(b.product[ij], 0) + b.direct[ij]
			if i == j {
				s.Dwell[i] += integral
			} else {
				s.Jumps[ij] += m.rates[ij] * integral
			}
		}
	}
}

// Reset forgets everything that was added.
func (b *Bridge) Reset() {
	clear(b.start)
	clear(b.spectral)
	clear(b.direct)
}

// Expect returns the expected statistics of one history that starts in the
// state from and is in the state to a time t later. For many, use a [Bridge].
func (m *Model) Expect(from, to seq.Symbol, t float64) (Stats, error) {
	n := m.size
	if int(from) >= n || int(to) >= n {
		return Stats{}, errors.New("ctmc: the ends of a history must be states, not gaps or ambiguity codes")
	}
	counts := make([]float64, n*n)
	counts[int(from)*n+int(to)] = 1
	b := NewBridge(m)
	if err := b.Add(counts, t); err != nil {
		return Stats{}, err
	}
	s := NewStats(n)
	b.AddTo(&s)
	return s, nil
}

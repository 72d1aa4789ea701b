package ctmc

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/seq"
)

const (
	// maxStates is the size of the largest alphabet, and of scratch arrays.
	maxStates = 64
	// maxValue bounds exchangeabilities and times, so that no product of them
	// overflows.
	maxValue = 1e100
	// freqSumSlack allows for published frequencies being rounded.
	freqSumSlack = 0.01
)

// Model is a reversible Markov chain on the states of an alphabet. State i
// changes to j at the rate Q_ij = S_ij·π_j, where S is the symmetric matrix of
// exchangeabilities and π holds the equilibrium frequencies.
//
// A state of frequency 0 is removed from the chain: it is never entered or left.
//
// A Model is immutable and safe to share between goroutines.
type Model struct {
	name     string
	alphabet *seq.Alphabet
	size     int
	exchange []float64
	freqs    []float64
	rates    []float64 // Q
	meanRate float64
	maxRate  float64 // the largest -Q_ii
	// noSmallEntries says that the spectrum gives all of P(t) accurately at any t.
	noSmallEntries bool

	// These are computed on first use, since an optimizer makes many models
	// that it only rescales or compares.
	spectrum func() *spectrum
	series   func() *series
}

// New returns the model with the given exchangeabilities and frequencies, with
// its rates as given; see [Model.Normalized].
//
// The exchangeabilities are the upper triangle of S by rows (for DNA: AC, AG,
// AT, CG, CT, GT), and nil makes them all 1. The frequencies must add up to 1
// within 1% and are rescaled, and nil makes them equal. Both are copied.
func New(a *seq.Alphabet, exchange, freqs []float64) (*Model, error) {
	if a == nil {
		return nil, errors.New("ctmc: a model needs an alphabet")
	}
	n := a.Size()
	if exchange == nil {
		exchange = slices.Repeat([]float64{1}, numPairs(n))
	}
	if freqs == nil {
		freqs = slices.Repeat([]float64{1 / float64(n)}, n)
	}
	if err := checkValues("exchangeabilities", exchange, numPairs(n)); err != nil {
		return nil, err
	}
	if err := checkValues("frequencies", freqs, n); err != nil {
		return nil, err
	}
	freqs = slices.Clone(freqs)
	switch sum := floats.Sum(freqs); {
	case math.Abs(sum-1) > freqSumSlack*(1+1e-9):
		return nil, fmt.Errorf("ctmc: the frequencies add up to %.6g, not 1", sum)
	case math.Abs(sum-1) > 1e-14: // rescaled frequencies must survive a second call unchanged
		floats.Scale(1/sum, freqs)
	}
	return build("custom", a, slices.Clone(exchange), freqs), nil
}

// build takes ownership of valid parameters.
func build(name string, a *seq.Alphabet, exchange, freqs []float64) *Model {
	n := len(freqs)
	m := &Model{name: name, alphabet: a, size: n, exchange: exchange, freqs: freqs, rates: make([]float64, n*n)}
	pair := 0
	for i := range n {
		for j := i + 1; j < n; j++ {
			if freqs[i] > 0 && freqs[j] > 0 {
				m.rates[i*n+j] = exchange[pair] * freqs[j]
				m.rates[j*n+i] = exchange[pair] * freqs[i]
			}
			pair++
		}
		leave := 0.0
		for _, q := range m.rates[i*n:][:n] {
			leave += q
		}
		m.rates[i*n+i] = -leave
		m.meanRate += freqs[i] * leave
		m.maxRate = max(m.maxRate, leave)
	}
	// If every exchangeability is at least x, then P_ij ≥ π_j·(1 - exp(-x·t)).
	m.noSmallEntries = slices.Min(freqs)*slices.Min(exchange) > smallEntry*m.maxRate
	m.spectrum = sync.OnceValue(func() *spectrum { return decompose(m) })
	m.series = sync.OnceValue(func() *series { return newSeries(m) })
	return m
}

func numPairs(n int) int { return n * (n - 1) / 2 }

func checkValues(what string, values []float64, want int) error {
	if len(values) != want {
		return fmt.Errorf("ctmc: got %d %s, want %d", len(values), what, want)
	}
	for i, v := range values {
		if !inRange(v) {
			return fmt.Errorf("ctmc: number %d of the %s is %g, want 0 to %g", i+1, what, v, maxValue)
		}
	}
	return nil
}

func inRange(v float64) bool { return v >= 0 && v <= maxValue }

// Name returns the name of the model, such as "HKY85", or "custom".
func (m *Model) Name() string { return m.name }

// Alphabet returns the alphabet whose states the model changes.
func (m *Model) Alphabet() *seq.Alphabet { return m.alphabet }

// Size returns the number of states.
func (m *Model) Size() int { return m.size }

// Freqs returns a copy of the equilibrium frequencies π.
func (m *Model) Freqs() []float64 { return slices.Clone(m.freqs) }

// Freq returns the equilibrium frequency of state i.
func (m *Model) Freq(i int) float64 { return m.freqs[i] }

// Exchange returns a copy of the upper triangle of S, by rows.
func (m *Model) Exchange() []float64 { return slices.Clone(m.exchange) }

// Rates returns a copy of the rate matrix Q, whose rows add up to 0.
func (m *Model) Rates() []float64 { return slices.Clone(m.rates) }

// MeanRate returns -Σ π_i·Q_ii, the expected number of substitutions per site
// in one unit of time.
func (m *Model) MeanRate() float64 { return m.meanRate }

// WithName returns the same model under another name.
func (m *Model) WithName(name string) *Model {
	renamed := *m
	renamed.name = name
	return &renamed
}

// With returns a model with m's name and alphabet and other parameters, which
// are as for [New] except that nil keeps m's.
func (m *Model) With(exchange, freqs []float64) (*Model, error) {
	if exchange == nil {
		exchange = m.exchange
	}
	if freqs == nil {
		freqs = m.freqs
	}
	other, err := New(m.alphabet, exchange, freqs)
	if err != nil {
		return nil, err
	}
	other.name = m.name
	return other, nil
}

// Scaled returns the model with every rate multiplied by factor ≥ 0.
func (m *Model) Scaled(factor float64) (*Model, error) {
	exchange := m.Exchange()
	floats.Scale(factor, exchange)
	return m.With(exchange, nil)
}

// Normalized returns the model scaled to a mean rate of 1, so that time counts
// expected substitutions per site. A model in which nothing can change is
// returned as it is.
func (m *Model) Normalized() *Model {
	scaled, err := m.Scaled(1 / m.meanRate)
	if err != nil || math.Abs(m.meanRate-1) < 1e-14 {
		return m
	}
	return scaled
}

// letters spells a state for a message.
func (m *Model) letters(state int) string {
	return m.alphabet.Decode([]seq.Symbol{seq.Symbol(state)})
}

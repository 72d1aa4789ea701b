package ctmc

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/seq"
)

func codonModel() *Model {
	freqs := must(CodonFreqs(standardCode, [3][4]float64{{3, 2, 4, 1}, {3, 2, 2, 3}, {1, 5, 3, 1}}))
	return must(GY94(standardCode, 4, 0.1, freqs))
}

// randomModel has rates and frequencies over many orders of magnitude, and
// sometimes zeros among both.
func randomModel(rng *rand.Rand) *Model {
	n := 2 + rng.IntN(8)
	spread := func(size int, decades, zeros float64) []float64 {
		v := make([]float64, size)
		for i := range v {
			if i == 0 || rng.Float64() >= zeros {
				v[i] = math.Pow(10, -decades*rng.Float64())
			}
		}
		return v
	}
	freqs := spread(n, 10*rng.Float64(), 0.1*float64(rng.IntN(2)))
	floats.Scale(1/floats.Sum(freqs), freqs)
	return must(New(must(seq.NewAlphabet("ABCDEFGHI"[:n])), spread(numPairs(n), 6*rng.Float64(), 0.6*float64(rng.IntN(2))), freqs))
}

// slowTransition sums the uniformized series in one piece, with gonum's products.
func slowTransition(m *Model, t float64) []float64 {
	n, rate := m.Size(), 1.5*m.maxRate+1e-9
	step, term := mat.NewDense(n, n, m.Rates()), mat.NewDense(n, n, nil)
	for i := range n {
		step.Set(i, i, step.At(i, i)+rate)
		term.Set(i, i, math.Exp(-rate*t))
	}
	sum := mat.DenseCopyOf(term)
	for k := 1.0; k < 30+3*rate*t; k++ {
		term.Mul(term, step)
		term.Scale(t/k, term)
		sum.Add(sum, term)
	}
	return sum.RawMatrix().Data
}

// checkBalance tests what holds for every history: the time adds up, and a state
// is entered as often as it is left, apart from the two ends.
func checkBalance(t reporter, m *Model, counts []float64, time float64) {
	t.Helper()
	s, err := bridgeStats(m, counts, time)
	if err != nil {
		t.Fatalf("%v", err)
	}
	total := floats.Sum(counts)
	wantClose(t, "total dwell", []float64{floats.Sum(s.Dwell)}, []float64{time * total}, 0, 1e-7)
	starts, ends := marginals(counts, m.Size())
	wantClose(t, "starts", s.Start, starts, 0, 1e-14)
	outOf, into := marginals(s.Jumps, m.Size())
	floats.Add(into, starts)
	floats.Add(outOf, ends)
	wantClose(t, "arrivals", into, outOf, 1e-7*total, 1e-7)
}

func TestRandomModels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		m, time := randomModel(rng), math.Pow(10, 2-10*rng.Float64())
		n, p := m.Size(), m.Transition(nil, time)
		wantClose(t, "P", p, slowTransition(m, time), 0, 1e-7)
		counts := make([]float64, n*n)
		for ij := range counts {
			if p[ij] > 0 && m.Freq(ij/n) > 0 && rng.IntN(2) == 0 {
				counts[ij] = rng.Float64()
			}
		}
		checkBalance(t, m, counts, time)
	})
}

func TestShortCodonBranches(t *testing.T) {
	m := codonModel()
	for _, time := range []float64{1e-12, 1e-6, 1e-3, 0.05, 0.7, 4} {
		wantClose(t, fmt.Sprint("P at ", time), m.Transition(nil, time), slowTransition(m, time), 0, 1e-8)
		checkBalance(t, m, slices.Repeat([]float64{1}, 61*61), time)
	}
	ends := must(standardCode.Encode("AAACCC"))
	s := must(m.Expect(ends[0], ends[1], 1e-9))
	wantClose(t, "jumps from AAA to CCC", []float64{floats.Sum(s.Jumps)}, []float64{3}, 1e-7, 0)
}

func TestSeriesBridgeMatchesSpectrum(t *testing.T) {
	m := WAG()
	ratios := make([]float64, 400)
	for i := range ratios {
		ratios[i] = float64(i * i % 7)
	}
	for _, time := range []float64{0.05, 1, 300} {
		b, spectral, direct := NewBridge(m), NewStats(20), NewStats(20)
		b.AddRatios(ratios, math.Inf(1), time)
		b.AddTo(&spectral)
		b.Reset()
		b.addSeries(ratios, time)
		b.AddTo(&direct)
		wantClose(t, "dwell", direct.Dwell, spectral.Dwell, 0, 1e-11)
		wantClose(t, "jumps", direct.Jumps, spectral.Jumps, 0, 1e-11)
	}
}

func TestExtremeTimes(t *testing.T) {
	rare := must(HKY85(2, []float64{1e-12, 1e-12, 0.5, 0.5}))
	for _, m := range []*Model{LG(), codonModel(), rare} {
		n := m.Size()
		for ij, p := range m.Transition(nil, 0) {
			if want := map[bool]float64{true: 1}[ij/n == ij%n]; p != want {
				t.Fatalf("%s: P(0)[%d] = %g", m.Name(), ij, p)
			}
		}
		for _, time := range []float64{1e5, 1e300, math.Inf(1)} {
			wantClose(t, m.Name(), m.Transition(nil, time), slices.Repeat(m.Freqs(), n), 0, 1e-10)
		}
		if p := m.Transition(nil, -1); !math.IsNaN(p[0]) {
			t.Errorf("%s: P(-1) starts with %g, want NaN", m.Name(), p[0])
		}
	}
}

func TestDerivatives(t *testing.T) {
	for _, m := range []*Model{must(K80(3)), LG(), codonModel()} {
		size := m.Size() * m.Size()
		at := func(time float64) (d [3][]float64) {
			d = [3][]float64{make([]float64, size), make([]float64, size), make([]float64, size)}
			m.Derivatives(d[0], d[1], d[2], time)
			return d
		}
		wantClose(t, "dP/dt at 0", at(0)[1], m.Rates(), 0, 0)
		for _, time := range []float64{1e-3, 0.4, 9} {
			const h = 1e-5
			d, before, after := at(time), at(time-h), at(time+h)
			wantClose(t, "P", d[0], m.Transition(nil, time), 0, 0)
			for order := 1; order <= 2; order++ {
				slope := floats.SubTo(make([]float64, size), after[order-1], before[order-1])
				floats.Scale(1/(2*h), slope)
				wantClose(t, fmt.Sprint(m.Name(), " derivative ", order), d[order], slope, 1e-8, 0)
			}
		}
	}
}

func TestRemovedStates(t *testing.T) {
	m := must(F81(seq.DNA, []float64{0.25, 0, 0.75, 0}))
	moved := -math.Expm1(-0.3 / 0.375)
	wantClose(t, "P", m.Transition(nil, 0.3), []float64{
		1 - 0.75*moved, 0, 0.75 * moved, 0,
		0, 1, 0, 0,
		0.25 * moved, 0, 1 - 0.25*moved, 0,
		0, 0, 0, 1,
	}, 0, 1e-14)
	for _, ends := range [][2]seq.Symbol{{0, 1}, {1, 0}, {1, 1}} {
		if _, err := m.Expect(ends[0], ends[1], 0.3); !errors.Is(err, ErrImpossible) {
			t.Errorf("ends %v: got error %v", ends, err)
		}
	}
	frozen := must(F81(seq.DNA, []float64{1, 0, 0, 0}))
	wantClose(t, "dwell", must(frozen.Expect(0, 0, 2)).Dwell, []float64{2, 0, 0, 0}, 0, 0)
}

func TestBridgeRefusesBadInputAndAddsNothing(t *testing.T) {
	b := NewBridge(JC69(seq.Binary))
	for _, c := range []struct {
		counts []float64
		time   float64
		want   string
	}{
		{[]float64{1, 1, 1}, 1, "got 3 counts"},
		{[]float64{1, 1, 1, 1}, -1, "time is -1"},
		{[]float64{1, 1, 1, 1}, math.NaN(), "time is NaN"},
		{[]float64{1, 1, -2, 1}, 1, "count of 1 to 0 is -2"},
		{[]float64{1, 1, 1, math.NaN()}, 1, "count of 1 to 1 is NaN"},
		{[]float64{1, 0, 1, 1}, 0, "from 1 to 0 in time 0 is impossible"},
	} {
		wantError(t, b.Add(c.counts, c.time), c.want)
	}
	if err := b.Add([]float64{2, 0, 0, 3}, 0); err != nil {
		t.Fatal(err)
	}
	s := NewStats(2)
	b.AddTo(&s)
	wantClose(t, "statistics", slices.Concat(s.Start, s.Dwell, s.Jumps), []float64{2, 3, 0, 0, 0, 0, 0, 0}, 0, 0)
	_, err := LG().Expect(seq.Gap, 0, 1)
	wantError(t, err, "must be states")
}

func TestNoAllocation(t *testing.T) {
	for _, m := range []*Model{LG(), codonModel()} {
		size := m.Size() * m.Size()
		p, dp, d2p := make([]float64, size), make([]float64, size), make([]float64, size)
		b, s, counts := NewBridge(m), NewStats(m.Size()), slices.Repeat([]float64{1}, size)
		allocs := testing.AllocsPerRun(1, func() {
			for _, time := range []float64{1e-6, 0.3, 5} {
				m.Derivatives(p, dp, d2p, time)
				if err := b.Add(counts, time); err != nil {
					t.Fatal(err)
				}
			}
			b.AddTo(&s)
		})
		if allocs > 0 {
			t.Errorf("%s: %g allocations", m.Name(), allocs)
		}
	}
}

func TestFirstUseFromManyGoroutines(t *testing.T) {
	m, want := codonModel(), codonModel().Transition(nil, 1e-4)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if !slices.Equal(m.Transition(nil, 1e-4), want) {
				t.Error("a shared model gave another result")
			}
		})
	}
	wg.Wait()
}

func BenchmarkPerPair(b *testing.B) {
	for _, m := range []*Model{must(K80(2)), LG(), codonModel()} {
		const time = 0.4
		p, dp, d2p := m.Transition(nil, time), m.Transition(nil, time), m.Transition(nil, time)
		counts, bridge := m.Transition(nil, time), NewBridge(m)
		for _, op := range []struct {
			name string
			run  func()
		}{
			{"Transition", func() { m.Transition(p, time) }},
			{"Derivatives", func() { m.Derivatives(p, dp, d2p, time) }},
			{"Bridge", func() { _ = bridge.Add(counts, time) }},
			{"Decompose", func() { decompose(m) }},
		} {
			b.Run(m.Name()+"/"+op.name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					op.run()
				}
			})
		}
	}
}

package ctmc

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/dense"
	"github.com/ramus-phylo/ramus/internal/testenv"
	"github.com/ramus-phylo/ramus/seq"
)

type bridgeReference struct {
	LG     struct{ S, Pi []float64 }
	J      []struct{ X, Y, T, J float64 }
	Bridge []struct {
		Model           string
		T, Kappa, Omega float64
		S, Pi, W        []float64
		P, U            [][]float64
		Counts          [][3]float64
		BaseFreqs       [3][4]float64 `json:"base_freqs"`
		PSpots          [][3]float64  `json:"P_spots"`
		USpots          [][3]float64  `json:"U_spots"`
		Into            []float64     `json:"U_into"`
		OutOf           []float64     `json:"U_out_of"`
	}
}

// must unwraps a call that cannot fail on a test's inputs.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var standardCode = must(seq.Codons(1))

type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// wantClose requires each value to be within abs + rel·|want|.
func wantClose(t reporter, what string, got, want []float64, abs, rel float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i, w := range want {
		if !(math.Abs(got[i]-w) <= abs+rel*math.Abs(w)) {
			t.Fatalf("%s[%d] = %.17g, want %.17g", what, i, got[i], w)
		}
	}
}

func bridgeStats(m *Model, counts []float64, t float64) (Stats, error) {
	b, s := NewBridge(m), NewStats(m.Size())
	err := b.Add(counts, t)
	b.AddTo(&s)
	return s, err
}

// marginals returns the sums of the rows and of the columns.
func marginals(matrix []float64, n int) (rows, columns []float64) {
	rows, columns = make([]float64, n), make([]float64, n)
	for ij, v := range matrix {
		rows[ij/n] += v
		columns[ij%n] += v
	}
	return rows, columns
}

func TestPublishedLG(t *testing.T) {
	ref := testenv.JSON[bridgeReference](t, "testdata/bridge.json").LG
	wantClose(t, "Q", LG().Rates(), must(GTR(seq.Protein, ref.S, ref.Pi)).Rates(), 0, 1e-12)
}

func TestEigenvalueIntegral(t *testing.T) {
	integral := func(x, y, t float64) []float64 {
		// Of five values, the vector kernel takes four and the portable code one.
		j := make([]float64, 25)
		dense.AddExpIntegral(j, slices.Repeat([]float64{1}, 25), []float64{x, y, 0, 0, y}, t)
		return []float64{j[1], j[4]}
	}
	for _, c := range testenv.JSON[bridgeReference](t, "testdata/bridge.json").J {
		wantClose(t, fmt.Sprint(c), integral(c.X, c.Y, c.T), []float64{c.J, c.J}, 0, 1e-13)
	}
	// Across the switch between the expansion and the difference.
	for gap := 0.01; gap < 2; gap += 0.01 {
		want := -math.Exp(-1) * math.Expm1(-gap) / gap
		wantClose(t, fmt.Sprint("gap ", gap), integral(-1, -1-gap, 1), []float64{want, want}, 0, 1e-14)
	}
}

func TestBridgeReference(t *testing.T) {
	for _, c := range testenv.JSON[bridgeReference](t, "testdata/bridge.json").Bridge {
		t.Run(fmt.Sprint(c.Model, "/", c.T), func(t *testing.T) {
			var m *Model
			switch c.Model {
			case "LG":
				m = LG()
			case "GY94":
				m = must(GY94(standardCode, c.Kappa, c.Omega, must(CodonFreqs(standardCode, c.BaseFreqs))))
			default:
				m = must(New(seq.DNA, c.S, c.Pi))
			}
			wantClose(t, "π", m.Freqs(), c.Pi, 1e-15, 0)
			n := m.Size()
			counts := make([]float64, n*n)
			for _, count := range c.Counts {
				counts[int(count[0])*n+int(count[1])] += count[2]
			}
			p, s := m.Transition(nil, c.T), must(bridgeStats(m, counts, c.T))
			wantClose(t, "dwell", s.Dwell, c.W, 1e-9*floats.Sum(c.W)+1e-14*floats.Sum(counts), 0)
			if c.P != nil {
				jumps := slices.Concat(c.U...)
				wantClose(t, "P", p, slices.Concat(c.P...), 1e-14, 0)
				wantClose(t, "jumps", s.Jumps, jumps, 1e-9*floats.Sum(jumps), 0)
				return
			}
			spots := func(what string, matrix []float64, want [][3]float64, abs, rel float64) {
				for _, spot := range want {
					wantClose(t, fmt.Sprint(what, spot[:2]), matrix[int(spot[0])*n+int(spot[1]):][:1], spot[2:], abs, rel)
				}
			}
			tol := 1e-9 * floats.Sum(c.Into)
			spots("P", p, c.PSpots, 1e-14, 0)
			spots("P", p, c.PSpots, 0, 1e-8)
			spots("jumps", s.Jumps, c.USpots, tol, 0)
			outOf, into := marginals(s.Jumps, n)
			wantClose(t, "jumps into", into, c.Into, tol, 0)
			wantClose(t, "jumps out of", outOf, c.OutOf, tol, 0)
		})
	}
}

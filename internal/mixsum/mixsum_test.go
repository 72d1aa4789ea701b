package mixsum

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

func TestKernelsMatchTheirTwins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := Lanes * rapid.IntRange(1, 5).Draw(t, "vectors")
		draw := func(n int, lo, hi float64) []float64 {
			return rapid.SliceOfN(rapid.Float64Range(lo, hi), n, n).Draw(t, "values")
		}
		same := func(what string, tol float64, got, want []float64) {
			if !floats.EqualApprox(got, want, tol) {
				t.Fatalf("%s: got %v, want %v", what, got, want)
			}
		}
		x, rho := draw(n, 0, 1e3), draw(1, 0, 1e6)[0]
		got, want := make([]float64, 2*n), make([]float64, 2*n)
		Log1p(got[:n], got[n:], x, rho)
		log1pPortable(want[:n], want[n:], x, rho)
		same("Log1p", 2e-15, got, want)
		cost, slope := slices.Clone(want[:n]), draw(n, 0, 9)

		table, coef := draw(4*n, -9, 0), (*[4]float64)(draw(4, 0, 50))
		table[3*n] = math.Inf(-1) // a component without weight
		got, want = got[:n], want[:n]
		top := scorePortable(want, table, cost, coef)
		same("Score's maximum", 1e-14, []float64{Score(got, table, cost, coef)}, []float64{top})
		same("Score", 1e-14, got, want)

		copy(got, want)
		same("Exp's sum", 1e-13, []float64{Exp(got, top)}, []float64{expPortable(want, top, expFloor)})
		for i := range got {
			if math.Abs(got[i]-want[i]) > 1e-13*want[i] {
				t.Fatalf("Exp: got %g, want %g", got[i], want[i])
			}
		}

		sums := draw(5*n, 0, 9)
		wantSums := slices.Clone(sums)
		same("Tally's total", 1e-14, []float64{Tally(sums, want, cost, slope, coef, 0.3)}, []float64{tallyPortable(wantSums, want, cost, slope, coef, 0.3)})
		same("Tally", 1e-14, sums, wantSums)
	})
}

package dense

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// integers makes every product exact, whatever the order of its additions.
func integers(rng *rand.Rand, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = float64(rng.IntN(19) - 9)
	}
	return v
}

func TestProductsMatchTheDefinition(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	const guard = 16
	for n := range 66 {
		for _, shape := range [][2]int{{n, n}, {rng.IntN(10), rng.IntN(10)}, {4 + rng.IntN(30), 1}} {
			m, k := shape[0], shape[1]
			a, b := integers(rng, m*k), integers(rng, k*n)
			for _, d := range [][]float64{nil, integers(rng, k)} {
				want := integers(rng, guard+m*n+guard)
				got, twin := slices.Clone(want), slices.Clone(want)
				for c := range m * n {
					sum := 0.0
					for l := range k {
						term := a[c/n*k+l] * b[l*n+c%n]
						if d != nil {
							term *= d[l]
						}
						sum += term
					}
					want[guard+c] = sum
				}
				switch {
				case d == nil:
					Mul(got[guard:], a, b, m, k, n)
				case m == n && k == n:
					MulDiag(got[guard:], a, d, b, n)
				default:
					mul(got[guard:][:m*n], a, d, b, m, k, n)
				}
				mulPortable(twin[guard:][:m*n], a, d, b, m, k, n)
				if !slices.Equal(got, want) || !slices.Equal(twin, want) {
					t.Fatalf("%d×%d times %d×%d (diagonal: %t) is wrong", m, k, k, n, d != nil)
				}
			}
		}
	}
}

func BenchmarkMul(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{4, 20, 61} {
		dst, x, y := make([]float64, n*n), integers(rng, n*n), integers(rng, n*n)
		b.Run(fmt.Sprint("best/", n), func(b *testing.B) {
			for b.Loop() {
				Mul(dst, x, y, n, n, n)
			}
		})
		b.Run(fmt.Sprint("portable/", n), func(b *testing.B) {
			for b.Loop() {
				mulPortable(dst, x, nil, y, n, n, n)
			}
		})
	}
}

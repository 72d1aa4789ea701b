package dense

import (
	"fmt"
	"math"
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
	for _, n := range []int{0, 1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 13, 16, 17, 20, 31, 32, 33, 61, 64} {
		for _, shape := range [][2]int{{n, n}, {rng.IntN(10), rng.IntN(10)}, {4 + rng.IntN(30), 1}, {1, 1 + rng.IntN(20)}} {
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

func TestExpIntegralMatchesExpm1(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, n := range []int{1, 2, 4, 7, 20, 61, 64} {
		for _, time := range []float64{0, 1e-9, 0.2, 1, 5, 1e100} {
			values, x := make([]float64, n), integers(rng, n*n)
			for k := range n - 1 {
				values[k] = -float64(rng.IntN(40)) / 16 // with repeats
			}
			got := make([]float64, n*n)
			AddExpIntegral(got, x, values, time)
			AddExpIntegral(got, x, values, time)
			for kl := range got {
				a, b := values[kl/n], values[kl%n]
				want := 2 * x[kl] * time * math.Exp(max(a, b)*time)
				if z := -math.Abs(a-b) * time; z != 0 {
					want *= math.Expm1(z) / z
				}
				if !(math.Abs(got[kl]-want) <= 1e-14*math.Abs(want)) {
					t.Fatalf("values %g and %g of %d, time %g: got %g, want %g", a, b, n, time, got[kl], want)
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

package prune

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func table(rng *rand.Rand, rows, stride int) []float64 {
	x := make([]float64, rows*stride)
	for i := range x {
		x[i] = rng.Float64()
	}
	return x
}

func picks(rng *rand.Rand, n, below int) []uint16 {
	x := make([]uint16, n)
	for i := range x {
		x[i] = uint16(rng.IntN(below))
	}
	return x
}

func eachShape(t *testing.T, check func(t *testing.T, rng *rand.Rand, rows, stride int)) {
	for stride := 4; stride <= 64; stride += 4 {
		for _, rows := range []int{4, 32, 76} {
			t.Run(fmt.Sprintf("%dx%d", rows, stride), func(t *testing.T) {
				check(t, rand.New(rand.NewPCG(uint64(rows), uint64(stride))), rows, stride)
			})
		}
	}
}

func TestProductsMatchGonum(t *testing.T) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, rows, stride int) {
		a, b, square := table(rng, rows, stride), table(rng, rows, stride), table(rng, stride, stride)
		var product, outer mat.Dense
		product.Mul(mat.NewDense(rows, stride, a), mat.NewDense(stride, stride, square))
		outer.Mul(mat.NewDense(rows, stride, a).T(), mat.NewDense(rows, stride, b))
		outer.Add(&outer, mat.NewDense(stride, stride, square))
		for _, kernel := range []func(dst, a, b []float64, stride int){Mul, mulGo} {
			got := table(rng, rows, stride)
			if kernel(got, a, square, stride); !floats.EqualApprox(got, product.RawMatrix().Data, 1e-13) {
				t.Error("a·b differs")
			}
		}
		for _, kernel := range []func(dst, a, b []float64, stride int){AddOuter, addOuterGo} {
			got := slices.Clone(square)
			if kernel(got, a, b, stride); !floats.EqualApprox(got, outer.RawMatrix().Data, 1e-13) {
				t.Error("aᵀ·b differs")
			}
		}
	})
}

func TestJoinAndSplitMatchTheirTwins(t *testing.T) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, rows, stride int) {
		a, b, d := table(rng, 5, stride), table(rng, 9, stride), table(rng, rows, stride)
		ia, ib := picks(rng, rows, 5), picks(rng, rows, 9)
		got, want := make([]float64, rows*stride), make([]float64, rows*stride)
		expect := func(low bool) {
			t.Helper()
			if Join(got, a, b, ia, ib, stride) != low || joinGo(want, a, b, ia, ib, stride) != low || !slices.Equal(got, want) {
				t.Errorf("Join differs, or does not report %v", low)
			}
		}
		expect(false)
		small := a[int(ia[rng.IntN(rows)])*stride:][:stride]
		floats.Scale(Low, small)
		expect(true)
		small[rng.IntN(stride)] = 1
		expect(false)

		gotA, gotB, wantA, wantB := slices.Clone(a), slices.Clone(b), slices.Clone(a), slices.Clone(b)
		Split(gotA, gotB, d, a, b, ia, ib, stride)
		splitGo(wantA, wantB, d, a, b, ia, ib, stride)
		if !floats.EqualApprox(gotA, wantA, 1e-14) || !floats.EqualApprox(gotB, wantB, 1e-14) {
			t.Error("Split differs")
		}
	})
}

func BenchmarkKernels(b *testing.B) {
	const rows = 256
	for _, stride := range []int{4, 20, 64} {
		rng := rand.New(rand.NewPCG(1, 2))
		x, y, dst, sums := table(rng, rows, stride), table(rng, rows, stride), table(rng, rows, stride), table(rng, rows, stride)
		ia, ib := picks(rng, rows, rows), picks(rng, rows, rows)
		for _, kernel := range []struct {
			name string
			run  func()
		}{
			{"Mul", func() { Mul(dst, x, y, stride) }},
			{"AddOuter", func() { AddOuter(dst, x, y, stride) }},
			{"Join", func() { Join(dst, x, y, ia, ib, stride) }},
			{"Split", func() { Split(dst, sums, x, x, y, ia, ib, stride) }},
		} {
			b.Run(fmt.Sprint(kernel.name, "/", stride), func(b *testing.B) {
				for b.Loop() {
					kernel.run()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

package optimize_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/ramus-phylo/ramus/optimize"
)

var inf = math.Inf(1)

func within(lo, hi float64) func([]float64) bool {
	return func(x []float64) bool { return lo < floats.Min(x) && floats.Max(x) < hi }
}

var transforms = map[string]struct {
	optimize.Transform
	obeys func(x []float64) bool
}{
	"Free":           {optimize.Free(2), within(-inf, inf)},
	"Positive":       {optimize.Positive(2), within(0, inf)},
	"Interval":       {optimize.Interval(2, -1, 3), within(-1, 3)},
	"Below":          {optimize.Interval(2, -inf, 3), within(-inf, 3)},
	"NonNegative":    {optimize.NonNegative(2), within(-1e-300, inf)},
	"ClosedInterval": {optimize.ClosedInterval(2, 0.05, 1), func(x []float64) bool { return floats.Min(x) >= 0.05 && floats.Max(x) <= 1 }},
	"Ordered":        {optimize.Ordered(3, 1, 2), func(x []float64) bool { return slices.IsSorted(x) && within(1, 2)(x) }},
	"OrderedAbove":   {optimize.Ordered(3, 0, inf), func(x []float64) bool { return slices.IsSorted(x) && within(0, inf)(x) }},
	"OrderedFree":    {optimize.Ordered(3, -inf, inf), slices.IsSorted[[]float64]},
	"Simplex":        {optimize.Simplex(4, 2), func(x []float64) bool { return floats.Min(x) > 0 && math.Abs(floats.Sum(x)-2) < 1e-14 }},
	"Shares":         {optimize.Shares(3, 0.5), func(x []float64) bool { return floats.Min(x) >= 0 && floats.Sum(x) < 0.5 }},
	"JoinHold": {
		optimize.Join(optimize.Positive(1), optimize.Hold(map[int]float64{0: 0.1, 2: 0.2}, optimize.Simplex(3, 0.7))),
		func(x []float64) bool {
			return x[0] > 0 && x[1] == 0.1 && x[3] == 0.2 && math.Abs(floats.Sum(x[1:])-1) < 1e-14
		},
	},
}

func TestTransforms(t *testing.T) {
	for name, tr := range transforms {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			params, scores := tr.Dims()
			draw := func(n int, lo, hi float64) []float64 {
				return rapid.SliceOfN(rapid.Float64Range(lo, hi), n, n).Draw(t, "values")
			}
			x, again := make([]float64, params), make([]float64, params)
			if tr.Params(x, draw(scores, -2000, 2000)); !tr.obeys(x) {
				t.Fatalf("%v breaks the constraint", x)
			}

			s, back := draw(scores, 0.1, 1.5), make([]float64, scores)
			floats.Scale(rapid.SampledFrom([]float64{-1, 1}).Draw(t, "sign"), s)
			tr.Params(x, s)
			if err := tr.Scores(back, x); err != nil {
				t.Fatal(err)
			}
			if tr.Params(again, back); !floats.EqualApprox(x, again, 1e-12) {
				t.Fatalf("%v came back as %v", x, again)
			}

			weights := draw(params, 1, 3)
			linear := func(grad, x []float64) float64 { copy(grad, weights); return 100 + floats.Dot(weights, x) }
			if err := optimize.CheckGradient(optimize.Reparametrize(linear, tr), s, 1e-6); err != nil {
				t.Fatal(err)
			}
		}))
	}
}

func TestOptimumOnABound(t *testing.T) {
	// The free optimum is (−1, 2).
	f := exact(func(x []num) num { return sq(x[0]+1, x[1]-2) })
	for name, c := range map[string]struct {
		optimize.Transform
		want []float64
	}{
		"Positive":       {optimize.Positive(2), []float64{0, 2}},
		"NonNegative":    {optimize.NonNegative(2), []float64{0, 2}},
		"Interval":       {optimize.Interval(2, 0, 1), []float64{0, 1}},
		"ClosedInterval": {optimize.ClosedInterval(2, 0, 1), []float64{0, 1}},
		"Ordered":        {optimize.Ordered(2, 0, 1), []float64{0, 1}},
		"Simplex":        {optimize.Simplex(2, 1), []float64{0, 1}},
		"Shares":         {optimize.Shares(2, 3), []float64{0, 2}},
	} {
		for _, noGradient := range []bool{false, true} {
			res, err := optimize.Minimize(t.Context(), f, []float64{0.4, 0.6}, optimize.Options{Transform: c.Transform, NoGradient: noGradient})
			if err != nil || !res.Converged || !floats.EqualApprox(res.X, c.want, 1e-5) {
				t.Errorf("%s: got %v, %v, error %v", name, res.X, res.Status, err)
			}
		}
	}
}
